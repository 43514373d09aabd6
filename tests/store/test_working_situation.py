"""A dispatch reads only some of the finished tasks, and decides as if it had read them all."""

from datetime import timedelta
from random import Random

import pytest

from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.spec import Policy
from subsched_dagster.lifecycle.stacks import parents_of
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.execution import settling, under_way
from subsched_dagster.scheduling.horizon import RECENT_TASKS
from subsched_dagster.scheduling.project_state import ExecutionProgress, Pause
from tests.scheduling.situations import GRANT, NOW, issue, situation

pytestmark = pytest.mark.usefixtures("either_database")
HOUR = timedelta(hours=1)
KEYS = range(1, 21)


def finished(key, at, *needs, **fields):
    return issue(key, *needs, stage=None, started_at=at - HOUR, finished_at=at, **fields)


def filler(count):
    """They finished after the tasks under test, and so crowd those out of the recent ones."""
    return [finished(1000 + number, NOW - 50 * HOUR, worked_ms=1 + number) for number in range(count)]


def any_task(random, key):
    others = [str(other) for other in random.sample(KEYS, 4) if other != key]
    needs = [other for other in others[:2] if int(other) < key or random.random() < 0.1]
    spec = {
        "blocks": (others[2],) if random.random() < 0.1 and int(others[2]) > key else (),
        "conditions": dict.fromkeys(needs[:1], "out") if random.random() < 0.2 else {},
        "policy": Policy(fallback=str(key + 1) if random.random() < 0.15 else None),
        "writes": {random.choice("xyz"): 1.0},
    }
    pr = PullRequest(number=key, url="u", state="open", head="h")
    return random.choice(
        [
            issue(key, *needs, spec=spec),
            issue(key, *needs, spec=spec, hold=Hold(code=HoldCode.GATE_FAILED, reason="red")),
            issue(key, *needs, spec=spec, stage=Stage.MERGE, pr=pr),
            finished(key, NOW - HOUR, *needs, spec=spec, worked_ms=key, wave=0),
            finished(key, NOW - 99 * HOUR, *needs, spec=spec, worked_ms=10**key, pr=pr.but(state="merged")),
            finished(key, NOW - 99 * HOUR, spec=spec, pr=pr.but(state="merged"), stack=dict.fromkeys(needs, "h")),
        ]
    )


def both_situations(ledger, tasks, settings, **state):
    ledger.now = NOW
    ledger.put_project(ledger.project("app").but(**state))
    ledger.put_grant(GRANT)
    for task in tasks:
        known = ledger.find_task("app", task.key)
        ledger.save(task.but(version=known.version if known else 0))
    return ledger.situation("app", settings), ledger.working_situation("app", settings)


def test_it_decides_as_the_whole_situation_does(site):
    with site.project.store.write() as ledger:
        both_situations(ledger, filler(RECENT_TASKS), situation().settings)
        dispatches = 0
        for random in map(Random, range(40)):
            tasks = [any_task(random, key) for key in KEYS]
            dependencies = {
                "start": random.choice(["merged", "stacked"]),
                "extra": {"20": [str(random.randint(1, 19))]},
            }
            settings = situation(
                dependencies=dependencies, execution={"concurrency": 3}, waves={"gate": "strict"}
            ).settings
            begun = frozenset(map(str, random.sample(KEYS, 2)))
            going_on = ExecutionProgress(started_at=NOW - 9 * HOUR, done=False, tasks=begun, waves={0: NOW})
            state = {"execution": random.choice([going_on, ExecutionProgress()])}
            state["paused"] = (
                Pause(reason="broken", except_for=str(random.choice(KEYS))) if random.random() < 0.2 else None
            )
            whole, part = map(under_way, both_situations(ledger, tasks, settings, **state))

            decision = decide(whole)
            assert decide(part) == decision
            assert settling(part, decision.live) == settling(whole, decision.live)
            dispatches += len(decision.dispatches)
    assert dispatches > 20


def test_it_leaves_out_the_finished_tasks_that_nothing_names(site):
    tasks = [finished(1, NOW - 99 * HOUR), finished(2, NOW - 99 * HOUR), issue(3, 1), *filler(3 * RECENT_TASKS)]
    with site.project.store.write() as ledger:
        _, part = both_situations(ledger, tasks, situation().settings)
    assert len(part.tasks) == 2 + RECENT_TASKS
    assert {"1", "2", "3"} & part.tasks.keys() == {"1", "3"}


@pytest.mark.parametrize("named_by", ["the task", "its blocker"])
def test_a_blocker_that_was_merged_into_its_stack_leads_to_the_open_pull_request_there(site, named_by):
    pr, long_ago = PullRequest(number=9, url="u", state="merged", head="h"), NOW - 99 * HOUR
    tasks = [
        issue(1, stage=Stage.MERGE, pr=pr.but(state="open")),
        finished(2, long_ago, pr=pr, stack={"1": "h"}),
        finished(3, long_ago, pr=pr, stack={"2": "h"}),
        finished(4, long_ago, pr=pr, stack={"3": "h"}, spec={"blocks": () if named_by == "the task" else ("5",)}),
        issue(5, 4) if named_by == "the task" else issue(5),
    ]
    with site.project.store.write() as ledger:
        _, part = both_situations(ledger, [*tasks, *filler(RECENT_TASKS)], situation().settings)
    assert list(parents_of(under_way(part).plan.needs["5"], part.tasks)) == ["1"]
