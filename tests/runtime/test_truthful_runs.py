"""How runs, partitions and ticks end in Dagster, on an instance with subsched's own storage."""

import sys

import pytest
from dagster import AssetKey, DagsterEventType, DagsterInstance, build_sensor_context

from subsched_dagster import definitions
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.stages import PASS_STAGES
from subsched_dagster.runtime import storage
from tests.review.scripts import by_stage
from tests.rig.scripts import ask
from tests.rig.site import STANDARD, WRITE_A_FILE


@pytest.fixture
def instance(site):
    storage.prepare(site.home)
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        instance.add_dynamic_partitions("app__tasks", ["a", "b", "c"])
        yield instance


def launch(instance, key, stages=STANDARD):
    """Return the run, and all that it has logged."""
    job, assets = (
        definitions.pipeline().resolve_job_def("app__pass"),
        [AssetKey(["app", each.value]) for each in stages],
    )
    result = job.execute_in_process(instance=instance, partition_key=key, asset_selection=assets, raise_on_error=False)
    entries = instance.all_logs(result.run_id)
    failures = [
        each.dagster_event.step_failure_data
        for each in entries
        if each.dagster_event_type is DagsterEventType.STEP_FAILURE
    ]
    assert [line for failure in failures for line in failure.error.stack] == []
    assert not hasattr(sys, "tracebacklimit")
    said = [*(each.user_message for each in entries), *(failure.error.message for failure in failures)]
    return instance.get_run_by_id(result.run_id), "\n".join(said)


def partitions(instance, key):
    found = {}
    for spec in definitions.pipeline().resolve_all_asset_specs():
        statuses = spec.partitions_def and instance.get_status_by_partition(spec.key, [key], spec.partitions_def)
        if statuses and statuses[key]:
            found[spec.key.path[1]] = statuses[key].value
    return found


def test_a_run_that_leaves_its_task_to_a_person_fails_at_that_stage_alone(site, instance):
    site.configure(verification={"commands": ["test ! -e file-a.txt"]}, execution={"max_verification_failures": 2})
    site.allow_tasks({"id": "a", "description": "日本語の題"})
    assert launch(instance, "a")[0].is_success  # a gate's first "no" is ordinary
    run, said = launch(instance, "a")
    assert run.is_failure
    assert run.tags["title"] == "日本語の題"
    assert "a needs a human: the gate failed" in said
    assert "`subsched resolve a --note TEXT` resumes it" in said
    assert partitions(instance, "a") == {"implementation": "MATERIALIZED", "verification": "FAILED"}


def test_a_plan_that_waits_for_approval_fails_the_stage_that_it_holds(site, instance):
    by_stage(site)
    site.configure(workflow={"mode": "multi-stage", "plan_approval": "human"})
    site.allow_tasks("a")
    assert launch(instance, "a", PASS_STAGES)[0].is_failure
    assert partitions(instance, "a") == {
        "plan": "MATERIALIZED",
        "plan_review": "MATERIALIZED",
        "implementation": "FAILED",
    }


def test_the_run_of_a_task_that_is_cancelled_meanwhile_is_cancelled(site, instance):
    site.agent(
        f"SUBSCHED_HOME={site.home.path} {sys.executable} -m subsched --repository {site.root} cancel a; sleep 600"
    )
    site.allow_tasks("a")
    run, said = launch(instance, "a")
    assert run.status.value == "CANCELED"
    assert "a was cancelled by the operator" in said
    assert partitions(instance, "a") == {}


def test_a_launch_names_the_real_obstacle_or_says_that_it_only_queued(site, instance):
    site.agent(f"[ $CALL = 1 ] && {ask()} || {WRITE_A_FILE}")
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]}, {"id": "c", "depends_on": ["a"]})
    run, said = launch(instance, "c", PASS_STAGES)
    assert run.is_success
    assert "only put c ahead of the queue. It cannot start yet: waits for a." in said
    site.step()
    run, said = launch(instance, "b", PASS_STAGES)
    assert run.is_failure
    assert "b cannot start: blocked by a, which needs a human" in said
    assert "ahead of the queue" not in said
    assert partitions(instance, "b") == {}
    site.cli("cancel", "b")
    run, said = launch(instance, "b", PASS_STAGES)
    assert run.status.value == "CANCELED"
    assert "`subsched uncancel b` queues it again" in said


def test_broken_settings_fail_the_tick_and_leave_the_definitions(site, instance):
    site.allow_tasks("a")
    checks = definitions.pipeline().resolve_asset_graph().asset_check_keys
    (site.root / "subsched.yaml").write_text("agnets: 1")
    loaded = definitions.pipeline()
    assert loaded.resolve_asset_graph().asset_check_keys == checks
    for name in ("dispatch", "new_issues"):
        with pytest.raises(InvalidInput, match="agnets"):
            loaded.resolve_sensor_def(f"app__{name}")(build_sensor_context(instance))
