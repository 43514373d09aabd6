"""Several repositories under the real daemon."""

import shutil

import pytest
from dagster import DagsterInstance, build_sensor_context, instance_for_test

from subsched_dagster.defs.backlog import backlog_definitions
from subsched_dagster.defs.pipeline import pipeline_definitions
from subsched_dagster.runtime.drawing import Drawing
from tests.rig.github import Ref
from tests.rig.site import CONSENT, Site, until


def deleted_checkout(folder):
    site = Site(folder, name="gone")
    site.configure(notifications={"enabled": True}, schedule={"cron": "0 1 * * *"})
    site.allow_tasks("a")
    shutil.rmtree(site.root)


def ticks(home):
    with DagsterInstance.from_config(str(home.dagster)) as instance:
        return {
            state.instigator_name: instance.get_ticks(state.instigator_origin_id, state.selector_id)
            for state in instance.all_instigator_state()
        }


@pytest.mark.usefixtures("daemon")
def test_a_blocker_releases_its_dependents_beside_a_deleted_checkout(hub, github, lib, lib_github, tmp_path):
    deleted_checkout(tmp_path)
    lib_github.add_issue("Blocker")
    github.add_issue("By its text", body="Blocked by acme/lib#1")
    github.add_issue("By GitHub's relation", blocked_by=[Ref("acme/lib", 1)])
    hub.configure(execution={"concurrency": 2})
    for site in (hub, lib):
        site.allow()
    lib.cli("run", *CONSENT)  # the standing grants keep its daemon
    daemon = hub.daemon_pid
    assert lib.status(1) == "READY_FOR_REVIEW"
    assert set(hub.statuses().values()) == {"WAITING_DEPENDENCY"}
    assert "moved or deleted" in until(lambda: ticks(hub.home).get("gone__dispatch", [])[1:])[0].skip_reason

    hub.cli("projects", "forget", "gone")
    lib_github.merge(2)
    until(lambda: set(hub.statuses().values()) == {"READY_FOR_REVIEW"}, timeout=240)
    assert lib.status(1) == "COMPLETE"
    assert lib_github.issues[1].state == "open"
    assert hub.daemon_pid == daemon
    found = ticks(hub.home)
    assert {"capacity_resets", "notifications"} <= found.keys()
    errors = [tick.error.to_string() for each in found.values() for tick in each if tick.error]
    # The code server restarts after a forget, and Dagster may tick the forgotten sensors before it has reloaded.
    passing = ("Unreachable", "Could not find sensor 'gone__")
    assert [error for error in errors if not any(words in error for words in passing)] == []


def test_the_sensors_and_the_backlog_outlast_a_deleted_and_a_forgotten_project(site, tmp_path):
    deleted_checkout(tmp_path)
    for each in (site, Site(tmp_path, name="forgotten")):
        each.configure(schedule={"cron": "0 * * * *"})  # so the window is open at any time of day
        each.allow_tasks("a")
    pipeline = pipeline_definitions(site.home)
    site.cli("projects", "forget", "forgotten")
    with instance_for_test() as instance:
        context = build_sensor_context(instance, definitions=pipeline, instance_ref=instance.get_ref())
        said = {sensor.name: sensor.evaluate_tick(context).skip_message for sensor in pipeline.sensors}
    assert "moved or deleted" in said["gone__dispatch"]
    assert site.status("a") == "DISPATCHED"
    assert "gone: the checkout" in said["notifications"]
    assert {text for name, text in said.items() if name.startswith("forgotten")} == {
        "the project forgotten has been forgotten"
    }
    assert {key.path[0] for asset in backlog_definitions(site.home).assets for key in asset.keys} == {"app", "gone"}
    assert [graph is not None for graph in Drawing(site.home, site.project.store)()] == [True, True]
