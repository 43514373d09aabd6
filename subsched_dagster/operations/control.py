"""The operator's answers and orders: pause, resume, cancel, resolve, approve and pick."""

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import competing, holds, steering
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.scheduling.project_state import Pause


def pause(project: Project) -> None:
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        if not state.paused or state.paused.mender:
            ledger.put_project(state.but(paused=Pause(reason="the project is paused")))
            ledger.record(project.name, "paused", "paused; running work goes on")


def resume(project: Project, only: str | None = None) -> None:
    """With `only`, the pause lasts until that task is complete, and holds every task but that one."""
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        if only is None:
            if state.paused:
                ledger.put_project(state.but(paused=None))
                ledger.record(project.name, "resumed", "resumed")
            return
        if (task := ledger.task(project.name, only)).complete:
            raise SubschedError(f"{task.name} is complete, so it can mend nothing")
        output = state.paused.output if state.paused else ""
        pause = Pause(reason=f"paused until {task.name} is complete", output=output, mender=only)
        ledger.put_project(state.but(paused=pause))
        ledger.record(project.name, "resumed", pause.reason)


def cancel(project: Project, key: str) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        if task.complete:
            raise SubschedError(f"{task.name} is complete, so there is nothing to cancel")
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} has failed, and its fallback {stand_in.name} has taken over")
        if not task.cancelled:
            ledger.apply(steering.cancel(task, "by the operator"))


def uncancel(project: Project, key: str) -> str:
    """Returns where that leaves the task, in words."""
    with project.store.write() as ledger:
        if not (task := ledger.task(project.name, key)).cancelled:
            raise SubschedError(f"{task.name} is not cancelled")
        ledger.apply(move := steering.uncancel(task, project.settings))
    return (
        f"{task.name} is no longer cancelled, but {move.message}" if move.task.hold else f"{task.name} is queued again."
    )


def resolve(project: Project, key: str, note: str | None, *, dry_run: bool = False) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} is not run again, because its fallback {stand_in.name} has taken over")
        if not task.given_up and (task.hold or task.claim or task.complete or not task.counters.agent_failures):
            raise SubschedError(f"{task.name} has no hold that a note can lift; `subsched status` says what it needs")
        note = (note or "").strip() or None
        if not note and task.hold and task.hold.code in holds.NEED_A_NOTE:
            accept = "pick" if task.hold.code is HoldCode.PICK else "approve"
            raise SubschedError(
                f"resolving {task.name} sends its work back, so the note must say what to change; "
                f"`subsched {accept} {key}` accepts the work"
            )
        if not dry_run:
            ledger.apply(steering.revive(task, note))


def rediscover(project: Project, selection: Selection) -> None:
    """For the selected issues that no work has begun on, an earlier merged pull request does not count."""
    with project.store.write() as ledger:
        for task in ledger.tasks(project.name).values():
            if task.is_issue and selects(selection, task) and not (task.begun or task.under_way):
                ledger.save(task.following(rediscovered=True))


def pick(project: Project, key: str, slot: int) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        if not (task.contest and task.hold and task.hold.code is HoldCode.PICK):
            raise SubschedError(f"{task.name} waits for no choice; `subsched status` says what it needs")
        if slot not in (slots := [candidate.slot for candidate in task.contest.successes]):
            raise SubschedError(f"slot {slot} has no finished work; choose one of {', '.join(map(str, slots))}")
        ledger.apply(competing.won(task, slot, "the operator chose it"))


def approve(project: Project, key: str) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        if not task.hold or task.hold.code not in holds.APPROVABLE:
            raise SubschedError(f"{task.name} waits for no approval; `subsched status` says what it needs")
        ledger.apply(steering.approved(task))
