"""The ETA, and what the queue says of a task that was launched by hand or cannot be dispatched."""

from dataclasses import replace
from datetime import timedelta

import pytest

from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.scheduling.behind import Behind
from subsched_dagster.scheduling.capacity import Capacity
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.execution import remaining
from subsched_dagster.scheduling.overview import overview
from tests.scheduling.situations import NOW, issue, situation

HOUR = timedelta(hours=1)


def resting(agent, hours):
    cooldown = Cooldown(state=AgentState.COOLDOWN_SESSION, reason="used up", until=hours and NOW + hours * HOUR)
    return Capacity(agent=agent, cooldowns={"": cooldown})


@pytest.mark.parametrize(
    ("capacities", "hours"),
    [
        ([], 2),
        ([resting("one", 1)], 3),
        ([resting("one", 9)], 4),
        ([resting("one", 2), resting("two", 5)], 6),
        ([resting("one", None), resting("two", None)], None),
    ],
)
def test_the_eta_counts_each_agents_slots_from_its_reset(capacities, hours):
    tasks = [issue(key, spec={"estimate_ms": 3_600_000}) for key in range(1, 5)]
    agents = {name: {"command": ["true"], "concurrency": 1} for name in ("one", "two")}
    now = situation(*tasks, capacities=capacities, agents=agents, execution={"concurrency": 4})
    left = remaining(now, overview(now))
    assert (left and left[0] / HOUR) == hours


def test_a_task_that_is_launched_by_hand_does_not_wait_for_its_wave():
    done = issue(1, stage=None, finished_at=NOW)
    now = situation(done, issue(2), issue(3, 1), waves={"gate": "strict"}, execution={"concurrency": 2})
    assert "waits for wave 0" in decide(now).waits["3"].reason
    assert [each.key for each in decide(now, only="3").dispatches] == ["3"]
    assert "3" not in decide(now.with_task(issue(3, 1, requested=True))).waits


def test_with_dispatch_off_no_task_waits_for_a_slot():
    now = situation(issue(1), issue(2), issue(3, 1))
    off = replace(now, project=now.project.but(stopped_sensors=("dispatch",)))
    assert [view.wait.code for view in overview(off)] == ["DISPATCH_OFF", "DISPATCH_OFF", ""]


def test_the_work_behind_a_task_is_counted_once_and_ends_at_a_cancelled_one():
    behind = Behind(situation(issue(1), issue(2, 1), issue(3, 1, 2), issue(4, 1, cancellation="by me"), issue(5, 4)))
    assert behind.keys("1") == ["2", "3"]
    assert behind.count("3") == 0
