"""Finds out how things stand with the blockers that are issues outside the queue."""

from collections.abc import Container, Iterable

from subsched_dagster.config.settings import Settings
from subsched_dagster.config.waves import is_issue_ref
from subsched_dagster.forges.base import BlockerState
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.store.ledger import Ledger


def read_blockers(
    project: Project, tasks: Iterable[Task], *, known_open: Container[str] = (), again: bool = False
) -> None:
    """Ask the forge about the tasks' blockers outside the queue, and store which are closed.

    One that was closed as completed is asked about only with `again`, which a dispatch passes.
    """
    extra = project.settings.dependencies.extra
    needs = {
        ref
        for task in tasks
        if not task.complete and not task.spec.closed
        for ref in (*task.spec.depends_on, *extra.get(task.key, ()))
        if is_issue_ref(ref) and ref not in task.spec.closed_blockers
    }
    if not needs:
        return
    with project.store.read() as ledger:
        before = ledger.project(project.name).closed_refs
        delivered = _delivered_elsewhere(project.settings, ledger, needs)
        needs -= {
            ref
            for ref in needs
            if ref not in known_open and (task := ledger.find_task(project.name, ref)) and task.complete
        }
    asked = [ref for ref in sorted(needs) if ref not in known_open and (again or before.get(ref) != "completed")]
    states: dict[str, BlockerState] = {ref: "completed" for ref in asked if ref in delivered}
    if unknown := [ref for ref in asked if ref not in delivered]:
        states |= project.forge.tracker.states_of(unknown)
    states |= {ref: None for ref in before if ref in known_open}
    if any(before.get(ref) != state for ref, state in states.items()):
        with project.store.write() as ledger:
            state = ledger.project(project.name)
            closed = {ref: how for ref, how in {**state.closed_refs, **states}.items() if how}
            ledger.put_project(state.but(closed_refs=closed))
            ledger.record(project.name, "updated", "a blocker outside the queue has changed")


def _delivered_elsewhere(settings: Settings, ledger: Ledger, refs: Iterable[str]) -> set[str]:
    """Return the blockers that another project of this home has delivered. A merge need not close the issue."""
    owners = [
        (state.issues_from.casefold(), state.name)
        for state in ledger.projects()
        if state.issues_from and state.issues_api == settings.forge.api_url
    ]
    return {
        ref
        for ref in refs
        for repo, name in owners
        if ref.casefold().startswith(f"{repo}#") and _is_in_base(ledger, name, ref.rpartition("#")[2])
    }


def _is_in_base(ledger: Ledger, project: str, key: str) -> bool:
    """Whether a task's work has reached its base. A stacked task is complete before that, once it is in its parent."""
    task = ledger.find_task(project, key)
    return task is not None and task.complete and all(_is_in_base(ledger, project, parent) for parent in task.stack)
