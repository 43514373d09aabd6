"""Keeps the queue in step with the forge's issues."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from subsched_dagster.config.forge import Selection
from subsched_dagster.forges.base import IssueReader
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.loops.reading import working_situation
from subsched_dagster.loops.troubles import Troubles
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.stages.runner.blockers import read_blockers
from subsched_dagster.store.database import Store


class Synced(NamedTuple):
    found: dict[str, Spec]
    """The selected issues that are open, by key."""
    notices: list[str]
    """A line for each issue that is not queued because it cannot be read."""


def sync_issues(project: Project) -> None:
    """Store the issues that the live grants select, or those that the settings select if nothing is granted."""
    settings = project.settings
    with project.store.read() as ledger:
        grants = [grant for grant in ledger.grants(project.name) if grant.live(ledger.now)]
    selections = {grant.selecting(settings) for grant in grants} or {settings.forge.selection}
    if selections := {selection for selection in selections if selection.mode != "manifest"}:
        project.forge.tracker.catch_up()
        readers = {key: read for each in selections for key, read in project.forge.tracker.listing(each).items()}
        store_issues(project, selections, readers)
    else:
        if any(task.is_issue and not task.complete for task in working_situation(project).tasks.values()):
            project.forge.tracker.catch_up()  # so that what people say on those is still heard
        _read_blockers(project, known_open=())


def store_issues(
    project: Project,
    selections: Collection[Selection],
    readers: Mapping[str, IssueReader],
    already_read: Mapping[str, Spec] | None = None,
) -> Synced:
    """Queue the new issues of these selections, and update the queued ones. One that fails stops no other."""
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name)
    troubles, found = Troubles(project, "read its issue"), dict(already_read or {})
    for key, read in readers.items():
        with troubles.isolating(key):
            if (spec := read()) and not spec.closed:
                found[key] = spec
    settings = project.settings.forge
    specs = {key: spec for key, spec in found.items() if key in tasks or not settings.excluding(spec.labels)}
    # One that has left the listing is closed, unlabelled, or was missed between two pages.
    for key, task in tasks.items():
        dealt_with = key in found or key in troubles.reasons or task.spec.closed or task.complete
        if not dealt_with and any(selects(each, task) for each in selections):
            with troubles.isolating(key):
                specs[key] = project.forge.tracker.refresh(task)
    named = {key for selection in selections if selection.mode == "list" for key in selection.keys}
    due = [key for key, spec in specs.items() if key in named or key not in tasks or tasks[key].spec != spec]
    if specs:
        troubles.together(due, lambda keys: _store_specs(project, {key: specs[key] for key in keys}, named))
    troubles.store(tasks.values())
    unqueued = {key: reason for key, reason in troubles.reasons.items() if key not in tasks}
    notices = [_record_left_out(project.store, project.name, key, reason) for key, reason in unqueued.items()]
    _read_blockers(project, known_open=found)
    return Synced(found, notices)


def _store_specs(project: Project, specs: Mapping[str, Spec], named: Iterable[str]) -> None:
    """Store issues, approve the text of those that the operator `named`, and note which repository they are from."""
    with project.store.write() as ledger:
        ledger.put_specs(project.name, specs)
        for key in specs.keys() & named:
            if (approved := steering.named(task := ledger.task(project.name, key))) is not task:
                ledger.save(approved)
        source = {"issues_from": project.repo_slug, "issues_api": project.settings.forge.api_url}
        ledger.put_project(ledger.project(project.name).but(**source))


def _record_left_out(store: Store, project: str, key: str, reason: str) -> str:
    """Record once why an issue is not queued, as it has no task to show that. Return the event's message."""
    memo, message = f"left-out:{key}", f"#{key} is left out: it cannot be read: {reason}"
    with store.write() as ledger:
        if ledger.memo(memo, project=project) != reason:
            ledger.put_memo(memo, reason, project=project)
            ledger.record(project, "trouble", message)
    return message


def _read_blockers(project: Project, known_open: Collection[str]) -> None:
    tasks, troubles = working_situation(project).tasks, Troubles(project, "read its blockers")
    troubles.together(tasks, lambda keys: read_blockers(project, [tasks[key] for key in keys], known_open=known_open))
    troubles.store(tasks.values())
