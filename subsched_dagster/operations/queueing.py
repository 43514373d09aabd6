"""Brings tasks into the store, from a manifest or from GitHub."""

from collections.abc import Collection, Iterable

from subsched_dagster.config.github import Selection
from subsched_dagster.config.manifest import Manifest, bare_task_warnings
from subsched_dagster.core import workflow
from subsched_dagster.core.backlog import nodes_of
from subsched_dagster.core.grant import selects
from subsched_dagster.core.spec import Spec
from subsched_dagster.core.task import HoldCode, Task
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.forges.local import REF
from subsched_dagster.forges.specs import manifest_specs, with_text_of
from subsched_dagster.operations.plans.traces import recorded_traces
from subsched_dagster.operations.troubles import for_each_task
from subsched_dagster.planning.model import key_order
from subsched_dagster.planning.plan import make_plan
from subsched_dagster.project import Project
from subsched_dagster.stages.blockers import read_blockers
from subsched_dagster.workspace.tree import Tree


def queue_manifest(project: Project, manifest: Manifest) -> list[str]:
    """Returns notices for the operator."""
    specs = manifest_specs(manifest, Tree.first_of(project.state.root, REF, "HEAD"), recorded_traces(project, manifest))
    for entry in manifest.tasks:
        if entry.github_issue:
            if not (issue := project.github.issues.read(str(entry.github_issue))):
                raise InvalidInput(f"{entry.id}: {project.repo_slug} has no issue #{entry.github_issue}")
            specs[entry.id] = with_text_of(issue, specs[entry.id])
    listed = {key: Task(project=project.name, key=key, spec=spec) for key, spec in specs.items()}
    make_plan(nodes_of(listed, listed, project.settings))  # refuses a graph past the limits before anything is stored
    with project.write() as ledger:
        known = ledger.tasks(project.name)
        spelled = {key.lower(): key for key in known}
        if clash := next((key for key in specs if spelled.get(key.lower(), key) != key), None):
            raise InvalidInput(f"the id {clash} differs only in case from the queued task {spelled[clash.lower()]}")
        done = {key: task.spec for key, task in known.items() if task.complete and key in specs}
        ledger.put_specs(project.name, {key: spec for key, spec in specs.items() if key not in done})
    read_blockers(project, listed.values())
    changed = [key for key, spec in done.items() if (spec.command, spec.body) != (specs[key].command, specs[key].body)]
    notices = [f"{key} has changed but is complete; give it a new id to run it again" for key in changed]
    return notices + bare_task_warnings(entry for entry in manifest.tasks if entry.id not in done)


def queue_issues(project: Project, selection: Selection, *, revive: bool) -> list[str]:
    """The operator's own request: a named issue must be open."""
    found = project.github.issues.selected(selection)
    named = selection.keys if selection.mode == "list" else frozenset()
    with project.read() as ledger:
        known = ledger.tasks(project.name)
    refuse_missing(project, selection, found.keys() | known.keys())
    _store_issues(project, found, [selection], known.values())
    with project.write() as ledger:
        for key in named & found.keys() & known.keys() if revive else ():
            if (task := ledger.task(project.name, key)).cancelled:
                ledger.apply(workflow.uncancel(task, project.settings))
    excluded = {key: project.settings.github.excluding(found[key].labels) for key in sorted(found, key=key_order)}
    return [f"#{key} is left out: it has the label {label}" for key, label in excluded.items() if label]


def refuse_missing(project: Project, selection: Selection, present: set[str]) -> None:
    if selection.mode == "list" and (missing := sorted(selection.keys - present, key=key_order)):
        raise SubschedError(f"not an open issue of {project.repo_slug}: {', '.join(f'#{key}' for key in missing)}")


def sync_issues(project: Project) -> None:
    """For every selection in force, or the settings' own if nothing is granted."""
    board = project.board()
    selections = {grant.selecting(project.settings) for grant in board.grants} or {project.settings.github.selection}
    selections = {selection for selection in selections if selection.mode != "manifest"}
    if not selections:
        read_blockers(project, board.tasks.values())
    else:
        listed = (chosen for chosen in selections if chosen.mode != "list")
        found = {key: spec for chosen in listed for key, spec in project.github.issues.selected(chosen).items()}
        _store_issues(project, found, selections, board.tasks.values(), unread=_named(selections))


def _named(selections: Iterable[Selection]) -> set[str]:
    return {key for selection in selections if selection.mode == "list" for key in selection.keys}


def _store_issues(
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
        spec = project.github.refresh(tasks[key]) if key in expected else project.github.issues.read(key)
        if spec and key in unread and not spec.closed:
            found[key] = spec
        elif spec and key in expected:
            specs[key] = spec

    for_each_task(project, "read its issue", known, sorted({*expected, *unread} - found.keys()), read)
    specs |= {
        key: spec for key, spec in found.items() if key in tasks or not project.settings.github.excluding(spec.labels)
    }
    with project.write() as ledger:
        ledger.put_specs(project.name, specs)
        # Naming an issue approves the text that it has then, and no later one.
        for key in _named(selections) & specs.keys():
            if (task := ledger.task(project.name, key)).approved_text is None and task.brief is None:
                lifted = None if task.hold and task.hold.code is HoldCode.UNTRUSTED else task.hold
                ledger.save(task.but(approved_text=task.spec.digest, hold=lifted))
        if specs:
            source = {"issues_from": project.repo_slug, "issues_api": project.settings.github.api_url}
            ledger.put_project(ledger.project(project.name).but(**source))
        tasks = ledger.tasks(project.name)
    read_blockers(project, tasks.values(), known_open=found)
