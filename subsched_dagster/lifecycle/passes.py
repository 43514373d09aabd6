"""How a task moves as a pass begins, goes from one stage to the next, and ends."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Move, Step, escalate
from subsched_dagster.lifecycle.recovery import after_cut_off_call
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task


def dispatched(task: Task, claim: Claim) -> Move:
    """Reserve the task for a run. The only hold that it can have had is a retry whose time has come."""
    task = task.but(claim=claim, hold=None, dispatches=task.dispatches + 1)
    return Move(task, "dispatched", f"dispatched from {task.stage}")


def refused(task: Task, why: str) -> Move:
    return Move(task.but(claim=None), "refused", f"not started: {why}")


def run_ended(task: Task) -> Move:
    """Free a task whose run has gone, where that is no loss: it was told to stop, or had nothing left to do."""
    return Move(task.but(claim=None), "stopped", "its run has ended")


def untrusted(task: Task) -> Move:
    reason = "someone without write access wrote or edited its text, and no one with it has approved that"
    return escalate(task, HoldCode.UNTRUSTED, reason)


def is_out_of_time(task: Task, settings: Settings) -> bool:
    return task.counters.runtime_seconds >= settings.execution.max_task_runtime


def out_of_time(task: Task) -> Move:
    return escalate(task, HoldCode.OUT_OF_TIME, "it has used all of execution.max_task_runtime")


def with_result(task: Task, step: Step, *, broke_off: bool = False, cut_off: bool = False, worked: bool = True) -> Move:
    """Apply a stage's result, and reset the counts of kills, delays and cut-off calls in a row.

    `broke_off`: its command was killed. `cut_off`: its agent spent quota, and was then refused with nothing done.
    `worked`: it was not merely turned away by an agent that is unavailable.
    """
    task = task.but(results=task.results + 1)
    task = task if broke_off else task.counting(interruptions=0, delays=0)
    if cut_off:
        return after_cut_off_call(step(task))
    return step(task.counting(cut_off_calls=0) if worked and not broke_off else task)


def stage_ended(task: Task, step: Step, seconds: float, ahead: Stage | None) -> Move:
    """Charge the stage's time and apply its move. The claim stays only if the run goes on, to the stage `ahead`."""
    assert task.claim
    spent = task.counting(runtime_seconds=task.counters.runtime_seconds + seconds)
    move = step(spent.but(worked_ms=task.worked_ms + round(seconds * 1000)))
    goes_on = ahead and move.task.stage is ahead and not move.task.hold_code and not task.claim.stop
    return Move(move.task.but(claim=task.claim.but(agent=None, width=1) if goes_on else None), move.event, move.message)
