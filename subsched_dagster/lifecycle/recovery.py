"""What follows a call or a pass that did not succeed: another agent, a retry after a back-off, or a hold."""

from dataclasses import replace
from datetime import datetime, timedelta
from random import Random

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.moves import Move, delayed, escalate, stopped
from subsched_dagster.lifecycle.outcome import QUOTA_LIMITS, Outcome, Verdict
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import one_line

MAX_ERRORS = 3
"""Passes in a row that may end in an unexpected error before a person is asked."""
MAX_KILLS = 10
"""The same for passes that something outside has killed."""
MAX_CUT_OFF_CALLS = 5
LASTING_DELAYS = 9
"""After this many delays in a row, which take about five minutes, a `run` without `--watch` stops waiting."""
MAX_BACKOFF_SECONDS = 300
"""The longest wait after an outage."""
_JITTER, _MAX_RETRY_SECONDS = 1.5, 60


def backoff(task: Task, attempt: int) -> timedelta:
    """Return the wait before a retry. Its jitter is seeded by the task, so tasks that fail together return apart."""
    least = min(2 ** min(attempt - 1, 10), _MAX_RETRY_SECONDS / _JITTER)
    return timedelta(seconds=least * Random(f"{task.project}/{task.key}/{task.dispatches}").uniform(1, _JITTER))


def call_failed(
    task: Task, outcome: Outcome, agent: str | None, settings: Settings, now: datetime, *, idle_switch: bool = False
) -> Move:
    """Move a task whose call has not succeeded. `idle_switch`: the agent took over from another, and did nothing."""
    said = one_line(outcome.summary, 500)
    if outcome.verdict is Verdict.STOPPED:
        return stopped(task)
    if outcome.verdict is Verdict.KILLED:
        return interrupted(task, f"{agent} was killed, perhaps for lack of memory", MAX_KILLS, now)
    if agent is None:
        return _retry(task, HoldCode.COMMAND_FAILED, f"the command failed: {said}", outcome, settings, now)
    if outcome.verdict is Verdict.TIMEOUT:
        return _retry(task, HoldCode.TIMED_OUT, f"{agent} {said}", outcome, settings, now)
    if outcome.verdict is Verdict.UNAVAILABLE:
        if idle_switch and outcome.cooldown and outcome.cooldown.state in QUOTA_LIMITS:
            task = task.counting(idle_switches=(switches := task.counters.idle_switches + 1))
            if switches >= settings.execution.max_agent_switches:
                reason = f"the agents changed {switches} times with no progress, last {agent}: {said}"
                return escalate(task, HoldCode.NO_PROGRESS, reason)
        return Move(task, "agent_unavailable", f"{agent} cannot go on: {said}")
    if outcome.verdict is Verdict.NEEDS_HUMAN:
        return escalate(task, HoldCode.AGENT_ASKED, f"{agent} asks: {said}", detail=outcome.summary)
    if outcome.permanent:
        return escalate(task, HoldCode.AGENT_FAILED, f"{agent} failed, and says that no retry can help: {said}")
    failures = task.counters.agent_failures
    task = task.counting(agent_failures=failures | {agent: failures.get(agent, 0) + 1})
    if not willing_agents(task, settings):
        return escalate(task, HoldCode.AGENT_FAILED, f"every agent failed, last {agent}: {said}")
    return Move(task, "agent_failed", f"{agent} failed: {said}")


def interrupted(task: Task, why: str, limit: int, now: datetime) -> Move:
    """Retry a pass that was killed or has crashed, up to `limit` times in a row."""
    task = task.counting(interruptions=(count := task.counters.interruptions + 1))
    if count >= limit:
        return escalate(task, HoldCode.CRASHED, f"{count} passes in a row broke off, last: {why}")
    hold = Hold(code=HoldCode.RETRY, reason=why, until=now + backoff(task, count))
    return Move(task.but(hold=hold), "interrupted", f"{why}; it will resume")


def delayed_alone(task: Task, why: str, now: datetime) -> Move:
    """Back off from an outage that only this task meets, while the others go on."""
    move = delayed(task, why)
    wait = timedelta(seconds=min(2 ** min(move.task.counters.delays, 10), MAX_BACKOFF_SECONDS))
    return replace(move, task=move.task.but(hold=Hold(code=HoldCode.RETRY, reason=why, until=now + wait)))


def after_cut_off_call(move: Move) -> Move:
    """Count a call that spent quota for nothing. That is no failure, but it must not go on all night."""
    task = move.task.counting(cut_off_calls=(count := move.task.counters.cut_off_calls + 1))
    if count < MAX_CUT_OFF_CALLS:
        return replace(move, task=task)
    return escalate(task, HoldCode.UNUSABLE, f"{count} agent calls in a row were cut off, last: {move.message}")


def _retry(task: Task, code: HoldCode, why: str, outcome: Outcome, settings: Settings, now: datetime) -> Move:
    """Retry after a back-off, or hold the task with `code` once its retries are spent."""
    stated, spent = task.spec.policy.max_retries, task.counters.retries
    limit = settings.execution.max_retries if stated is None else stated
    if outcome.permanent or spent >= limit:
        return escalate(task, code, f"{why} (after {spent + 1} attempts)" if spent else why)
    hold = Hold(code=HoldCode.RETRY, reason=why, until=now + backoff(task, spent + 1))
    return Move(task.counting(retries=spent + 1).but(hold=hold), "retry", f"{why}; retry {spent + 1} of {limit}")


def willing_agents(task: Task, settings: Settings) -> list[str]:
    """Return the enabled agents that have not given up on this task, by priority."""
    agents, limit = settings.enabled_agents, settings.execution.max_agent_failures
    names = [name for name in agents if task.counters.agent_failures.get(name, 0) < limit]
    return sorted(names, key=lambda name: (-agents[name].priority, name))
