"""Keeps the queue in step with the forge's issues."""

from collections.abc import Collection, Iterable

from subsched_dagster.config.forge import Selection
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.troubles import for_each_task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.stages.runner.blockers import read_blockers


def sync_issues(project: Project) -> None:
    """For every selection in force, or the settings' own if nothing is granted."""
    board = project.board()
    selections = {grant.selecting(project.settings) for grant in board.grants} or {project.settings.forge.selection}
    selections = {selection for selection in selections if selection.mode != "manifest"}
    if not selections:
        read_blockers(project, board.tasks.values())
    else:
        listed = (chosen for chosen in selections if chosen.mode != "list")
        found = {key: spec for chosen in listed for key, spec in project.forge.tracker.selected(chosen).items()}
        store_issues(project, found, selections, board.tasks.values(), unread=_named(selections))


def _named(selections: Iterable[Selection]) -> set[str]:
    return {key for selection in selections if selection.mode == "list" for key in selection.keys}


def store_issues(
    project: Project,
    found: dict[str, Spec],
    selections: Collection[Selection],
    known: Collection[Task],
    unread: Collection[str] = (),
) -> None:
    """`found` are the open issues that have been read. The `unread` ones are read here, each by itself."""
    tasks, specs = {task.key: task for task in known}, {}
    # One that has left the listing is closed, unlabelled, or was missed between two pages.
    expected = {
        key
        for key, task in tasks.items()
        if key not in found
        and not (task.spec.closed or task.complete)
        and any(selects(each, task) for each in selections)
    }

    def read(key: str) -> None:
        spec = project.forge.tracker.refresh(tasks[key]) if key in expected else project.forge.tracker.read(key)
        if spec and key in unread and not spec.closed:
            found[key] = spec
        elif spec and key in expected:
            specs[key] = spec

    for_each_task(project, "read its issue", known, sorted({*expected, *unread} - found.keys()), read)
    specs |= {
        key: spec for key, spec in found.items() if key in tasks or not project.settings.forge.excluding(spec.labels)
    }
    with project.store.write() as ledger:
        ledger.put_specs(project.name, specs)
        for key in _named(selections) & specs.keys():
            if (approved := steering.named(task := ledger.task(project.name, key))) is not task:
                ledger.save(approved)
        if specs:
            source = {"issues_from": project.repo_slug, "issues_api": project.settings.forge.api_url}
            ledger.put_project(ledger.project(project.name).but(**source))
        tasks = ledger.tasks(project.name)
    read_blockers(project, tasks.values(), known_open=found)
