"""The UI's jobs, run in this process. test_ui.py launches some of them from a browser."""

import pytest

from subsched_dagster import definitions


@pytest.fixture
def launch(site):
    site.allow_tasks("a")
    loaded = definitions.pipeline()

    def launch(name, **form):
        config = {"ops": {f"app__{name}_task": {"config": form}}} if form else {}
        return loaded.resolve_job_def(f"app__{name}").execute_in_process(config, raise_on_error=False)

    return launch


def test_pause_and_resume(site, launch):
    launch("pause")
    assert site.project.situation().project.paused
    launch("resume")
    assert not site.project.situation().project.paused


def test_cancel_and_uncancel_take_a_key_as_people_write_it(site, launch):
    launch("cancel", task=" #a")
    assert site.status("a") == "CANCELLED"
    launch("uncancel", task="a")
    assert site.status("a") == "READY"


def test_a_refusal_fails_the_run_and_says_why(launch):
    failure = launch("cancel", task="b").failure_data_for_node("app__cancel_task")
    assert "there is no task b" in failure.user_failure_data.description
