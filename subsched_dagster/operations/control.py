"""Pause, resume, cancel and resolve."""

from subsched_dagster.core import workflow
from subsched_dagster.errors import SubschedError
from subsched_dagster.project import Project


def pause(project: Project) -> None:
    _set_paused(project, "the project is paused", "paused", "paused; running work goes on")


def resume(project: Project) -> None:
    _set_paused(project, None, "resumed", "resumed")


def _set_paused(project: Project, paused: str | None, kind: str, message: str) -> None:
    with project.write() as ledger:
        state = ledger.project(project.name)
        if bool(state.paused) != bool(paused):
            ledger.put_project(state.but(paused=paused))
            ledger.record(project.name, kind, message)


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
