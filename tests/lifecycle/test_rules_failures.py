"""What follows a call that has not succeeded: a retry, another agent or a person."""

import pytest

from subsched_dagster.lifecycle import recovery, steering
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.spec import Policy, Spec
from subsched_dagster.lifecycle.task import Task
from tests.scheduling.situations import NOW, issue, situation

TWO_AGENTS = {"agents": {"two": {"command": ["true"], "priority": 50}}}


def shell_task(**policy):
    spec = Spec(source="manifest", title="a", command="make", policy=Policy(**policy))
    return Task(project="app", key="a", spec=spec)


def after(task, verdict, agent=None, *, permanent=False, **settings):
    outcome = Outcome(verdict=verdict, summary="ended badly", permanent=permanent)
    return recovery.call_failed(task, outcome, agent, situation(**settings).settings, NOW).task


def until_held(task, *args, **options):
    """Fail the same way until a person is needed, and return how many attempts that took, and the task."""
    for attempts in range(1, 20):
        if (task := after(task, *args, **options)).needs_human:
            return attempts, task
    raise AssertionError("it is retried without end")


@pytest.mark.parametrize(
    ("policy", "settings", "expected"),
    [
        ({}, {}, 3),
        ({}, {"max_retries": 1}, 2),
        ({"max_retries": 0}, {}, 1),
        ({"max_retries": 4}, {"max_retries": 1}, 5),
    ],
)
def test_a_failing_command_is_tried_as_often_as_its_policy_or_else_the_settings_say(policy, settings, expected):
    attempts, task = until_held(shell_task(**policy), Verdict.FAILURE, execution=settings)
    assert attempts == expected
    assert task.hold.code is HoldCode.COMMAND_FAILED


def test_a_command_that_says_no_retry_is_tried_once():
    assert after(shell_task(), Verdict.FAILURE, permanent=True).needs_human


def test_the_backoff_grows_from_one_second_to_a_minute_with_jitter():
    delays = [
        [recovery.backoff(issue(key), attempt).total_seconds() for key in range(1, 50)]
        for attempt in (*range(1, 10), 2000)
    ]
    assert all(1 <= delay <= 60 for each in delays for delay in each)
    assert all(max(delays[attempt]) < min(delays[attempt + 1]) for attempt in range(5))
    assert all(len(set(each)) == len(each) for each in delays)
    assert min(delays[-1]) >= 40


def test_an_agents_timeouts_are_retries_and_not_its_failures():
    attempts, task = until_held(issue(1), Verdict.TIMEOUT, "one", execution={"max_retries": 1, "max_agent_failures": 1})
    assert attempts == 2
    assert task.hold.reason == "one ended badly (after 2 attempts)"
    assert task.counters.agent_failures == {}


def test_an_agent_that_says_no_retry_is_not_followed_by_another():
    assert not after(issue(1), Verdict.FAILURE, "one", **TWO_AGENTS).needs_human
    assert after(issue(1), Verdict.FAILURE, "one", permanent=True, **TWO_AGENTS).needs_human


def test_a_killed_agent_has_not_failed():
    task = after(issue(1), Verdict.KILLED, "one", execution={"max_agent_failures": 1})
    assert task.counters.agent_failures == {}
    assert task.counters.interruptions == 1
    assert task.hold.code is HoldCode.RETRY


def test_an_optional_task_is_skipped_after_a_failure_and_never_after_a_question():
    optional = issue(1, spec={"policy": Policy(optional=True)})
    assert after(optional, Verdict.FAILURE, "one", permanent=True).skipped
    assert after(optional, Verdict.NEEDS_HUMAN, "one").needs_human


def test_more_time_in_the_manifest_queues_a_task_that_timed_out():
    held = after(shell_task(timeout_ms=100, max_retries=0), Verdict.TIMEOUT)
    assert steering.respecified(held, held.spec.but(priority=9)).task.needs_human
    assert steering.respecified(held, shell_task(timeout_ms=100_000, max_retries=0).spec).task.hold is None
