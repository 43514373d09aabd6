"""Move."""

from dataclasses import dataclass

from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import display

SETBACKS = ("agent_failed", "retry", "gate_failed", "no_change", "interrupted", "changes_requested")


@dataclass(frozen=True)
class Move:
    task: Task
    event: str
    message: str


def escalate(task: Task, code: HoldCode, reason: str, covers: Hold | None = None) -> Move:
    task = task.but(hold=Hold(code=code, reason=reason, covers=covers))
    if task.skipped:
        return Move(task, "skipped", f"skipped, as it is optional: {reason}")
    if task.replaced:
        return Move(task, "failed", f"failed, so {display(task.spec.policy.fallback or '')} stands in: {reason}")
    return Move(task, "needs_human", f"needs a human: {reason}")


def complete(task: Task, message: str) -> Move:
    return Move(task.but(stage=None, hold=None, feedback="").following(description={}), "completed", message)


def stopped(task: Task) -> Move:
    return Move(task, "stopped", "stopped; the work is kept")


def _uncovered(task: Task) -> Hold | None:
    return task.hold.covers if task.hold and task.cancelled else task.hold


def _beneath_closing(hold: Hold | None) -> Hold | None:
    return hold.covers if hold and hold.code is HoldCode.PR_CLOSED else hold


def delayed(task: Task, why: str) -> Move:
    return Move(task.counting(delays=task.counters.delays + 1), "delayed", f"delayed: {why}")


def unless_cancelled(move: Move, before: Task) -> Move:
    """A cancel outlives whatever result arrives after it, except a delivery that has happened."""
    if before.hold and before.cancelled and not move.task.complete:
        hold = before.hold.but(covers=_uncovered(move.task) or before.hold.covers)
        return Move(move.task.but(hold=hold), move.event, move.message)
    return move
