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
    assert failure.error.stack == []
    assert failure.error.context is None


@pytest.mark.parametrize(
    ("task", "cause"), [(42, "there is no task #42"), (None, "as a comment"), ({"env": "HOME"}, "number")]
)
def test_a_task_is_taken_as_yaml_reads_it_and_never_from_the_environment(launch, task, cause):
    assert cause in launch("cancel", task=task).failure_data_for_node("app__cancel_task").user_failure_data.description


def test_a_job_logs_what_it_has_changed(launch, capsys):
    launch("cancel", task="a")
    launch("resume")
    logged = capsys.readouterr().err
    assert "a is cancelled" in logged
    assert "app was not paused" in logged
