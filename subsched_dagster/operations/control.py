"""Pause, resume, cancel and resolve."""

from subsched_dagster.core import reviewing, workflow
from subsched_dagster.core.project_state import Pause
from subsched_dagster.errors import SubschedError
from subsched_dagster.project import Project


def pause(project: Project) -> None:
    with project.write() as ledger:
        state = ledger.project(project.name)
        if not state.paused or state.paused.mender:
            ledger.put_project(state.but(paused=Pause(reason="the project is paused")))
            ledger.record(project.name, "paused", "paused; running work goes on")


def resume(project: Project, only: str | None = None) -> None:
    """With `only`, the pause lasts until that task is complete, and holds every task but that one."""
    with project.write() as ledger:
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
    with project.write() as ledger:
        task = ledger.task(project.name, key)
        if task.complete:
            raise SubschedError(f"{task.name} is complete, so there is nothing to cancel")
        if not task.cancelled:
            ledger.apply(workflow.cancel(task, "by the operator"))


def uncancel(project: Project, key: str) -> None:
    with project.write() as ledger:
        if not (task := ledger.task(project.name, key)).cancelled:
            raise SubschedError(f"{task.name} is not cancelled")
        ledger.apply(workflow.revive(task))


def resolve(project: Project, key: str, note: str) -> None:
    with project.write() as ledger:
        task = ledger.task(project.name, key)
        if not task.needs_human and (task.hold or task.claim or task.complete or not task.counters.agent_failures):
            raise SubschedError(f"{task.name} has no hold that a note can lift; `subsched status` says what it needs")
        ledger.apply(workflow.revive(task, note))


def approve(project: Project, key: str) -> None:
    with project.write() as ledger:
        task = ledger.task(project.name, key)
        if not task.hold or task.hold.code not in reviewing.APPROVABLE:
            raise SubschedError(f"{task.name} waits for no approval; `subsched status` says what it needs")
        ledger.apply(reviewing.approved(task))
