"""A move is one transition of a task. These are the moves that any stage can end in."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.stages import COMPLETE
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import display

SETBACKS = ("agent_failed", "retry", "gate_failed", "sent_back", "no_change", "interrupted", "changes_requested")
"""The events after which a task's next pass counts as a retry."""


@dataclass(frozen=True)
class Move:
    task: Task
    """As it is afterwards."""
    event: str
    message: str

    def stamped(self, now: datetime) -> Task:
        """Return the task to store, with the times at which its hold began and its work finished."""
        task = self.task.but(setback=self.message) if self.event in SETBACKS else self.task
        if task.hold and not task.hold.since:
            task = task.but(hold=task.hold.but(since=now))
        if task.published and not task.finished_at:
            task = task.but(finished_at=now, requested=False)
        return task


Step = Callable[[Task], Move]
"""A move that is yet to be applied, to the task as it is stored by then."""


def escalate(
    task: Task, code: HoldCode, reason: str, covers: Hold | None = None, *, detail: str = "", rival: int | None = None
) -> Move:
    """Hold the task until a person acts. After a failure, it may be skipped or replaced instead."""
    task = task.but(hold=Hold(code=code, reason=reason, covers=covers, detail=detail, rival=rival))
    held = task.but(cancellation=None)  # a cancellation hides the hold, but the event says what kind it is
    if held.skipped:
        return Move(task, "skipped", f"skipped, as it is optional: {reason}")
    if held.replaced:
        return Move(task, "failed", f"failed, so {display(task.spec.policy.fallback or '')} stands in: {reason}")
    return Move(task, "needs_human", f"needs a human: {reason}")


def complete(task: Task, message: str) -> Move:
    """End the task. A delivery that has happened stands, even if a cancellation came just before it."""
    task = task.but(stage=COMPLETE, hold=None, cancellation=None, feedback="")
    return Move(task.following(description={}), "completed", message)


def stopped(task: Task) -> Move:
    return Move(task, "stopped", "stopped; the work is kept")


def delayed(task: Task, why: str) -> Move:
    """Leave the task where it is, because a service that it needs is down."""
    return Move(task.counting(delays=task.counters.delays + 1), "delayed", f"delayed: {why}")
