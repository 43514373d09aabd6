from concurrent.futures import ThreadPoolExecutor

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.dispatching import reserve_soon
from subsched_dagster.stages.runner import claim
from tests.rig.site import STANDARD

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda site: site.cli("allow", "--revoke"), "no grant"),
        (lambda site: site.cli("pause"), "paused"),
        (lambda site: site.cli("cancel", "c"), "cancelled"),
        (lambda site: site.reserve(), "free slot"),
        (lambda site: site.allow_tasks("a", {"id": "c", "depends_on": ["a"]}), "waits for a"),
        (lambda site: claim.take(site.project, "c", Stage.IMPLEMENTATION, "other"), "by run other"),
    ],
)
def test_a_launch_by_hand_is_refused_by_every_rule_but_the_order(site, prepare, reason):
    site.allow_tasks("a", "c")
    prepare(site)
    report = site.launch("c", *STANDARD)
    assert reason in report.message
    assert report.facts is None
    assert site.calls("c") == []


def test_a_launch_by_hand_jumps_the_queue(site):
    site.allow_tasks("a", "c")
    site.launch("c", *STANDARD)
    assert site.statuses() == {"a": "READY", "c": "COMPLETE"}


def test_delivery_cannot_be_launched_past_the_gate(site):
    site.allow_tasks("a")
    site.launch("a", Stage.IMPLEMENTATION)
    assert "its next stage is verification" in site.launch("a", Stage.PULL_REQUEST).message
    assert site.drain() == {"a": "COMPLETE"}
    assert len(site.calls("a")) == 1


def test_an_unknown_partition_is_refused(site):
    assert "there is no task" in site.launch("../x", *STANDARD).message


def test_d1_a_second_tick_before_the_run_starts_dispatches_nothing(site):
    site.configure(execution={"concurrency": 2})
    site.allow_tasks("a")
    assert len(site.reserve()) == 1
    assert site.reserve() == []
    assert site.status("a") == "DISPATCHED"


def test_a_pause_after_the_reservation_frees_it(site):
    site.allow_tasks("a")
    (dispatch,) = site.reserve()
    site.cli("pause")
    site.launch("a", *dispatch.stages)
    assert site.status("a") == "READY"
    site.cli("resume")
    assert site.drain() == {"a": "COMPLETE"}


def test_a_lingering_tick_starts_the_dependent_as_soon_as_its_blocker_is_delivered(site):
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]})
    (first,) = site.reserve()
    with ThreadPoolExecutor() as pool:
        tick = pool.submit(reserve_soon, site.project, 300)
        site.launch("a", *first.stages)
    assert [task.key for task, _ in tick.result()] == ["b"]
