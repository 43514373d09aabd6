"""Says how a run must end, so that Dagster shows it green only if nothing is wrong with its task."""

from dataclasses import dataclass
from typing import Literal

from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.holds import way_out
from subsched_dagster.lifecycle.stages import PASS_STAGES
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import overview


@dataclass(frozen=True)
class RunEnding:
    status: Literal["failed", "cancelled"]
    why: str


def ending_after(task: Task, *, stopped: bool) -> RunEnding | None:
    """Return the ending for a task as a stage has left it. `stopped` says that its run was told to stop."""
    if task.cancellation:
        return RunEnding("cancelled", f"{task.name} was {task.cancellation}; its work is kept")
    if task.hold and task.given_up:
        state = "needs a human" if task.needs_human else "has failed"
        cure = way_out(task.hold.code, task.key)
        return RunEnding("failed", f"{task.name} {state}: {task.hold.reason.rstrip('.')}; {cure}")
    if stopped and task.stage in PASS_STAGES:
        return RunEnding("cancelled", f"{task.name} was stopped; its work is kept")
    return None


def after_refusal(project: Project, key: str, refusal: str, *, queue: bool) -> tuple[str, RunEnding | None]:
    """Return what to say of a launch that was refused, and its ending. With `queue`, the task goes first instead."""
    with project.store.write() as ledger:
        if not (task := ledger.find_task(project.name, key)) or task.complete or (task.claim and not task.cancelled):
            return refusal, None
        situation = ledger.working_situation(project.name, project.settings)
        queue = queue and task.stage in PASS_STAGES
        asked = situation.with_task(situation.tasks[key].but(requested=True)) if queue else situation
        view = next(each for each in overview(asked) if each.task.key == key)
        if view.stuck or view.status in (Status.CANCELLED, Status.SKIPPED, Status.FAILED):
            why = f"{task.name} cannot start: {view.reason}"
            return why, RunEnding("cancelled" if view.status is Status.CANCELLED else "failed", why)
        if not queue:
            return refusal, None
        if not task.requested:
            ledger.apply(steering.requested(task))
    outlook = f"It cannot start yet: {view.reason}" if view.reason else "It starts next, in a run of its own"
    return f"This run has only put {task.name} ahead of the queue. {outlook}.", None
