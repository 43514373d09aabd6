"""Brings tasks into the store, from a manifest or from the forge."""

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.manifest import Manifest, bare_task_warnings
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.forges.local import REF
from subsched_dagster.forges.specs import manifest_specs, with_text_of
from subsched_dagster.graph.model import key_order
from subsched_dagster.graph.plan import make_plan
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.syncing import store_issues
from subsched_dagster.operations.plans.traces import recorded_traces
from subsched_dagster.project import Project
from subsched_dagster.scheduling.backlog import nodes_of
from subsched_dagster.stages.runner.blockers import read_blockers
from subsched_dagster.workspace.tree import Tree


def queue_manifest(project: Project, manifest: Manifest) -> list[str]:
    """Queue a manifest's tasks, and return notices for the operator."""
    specs = manifest_specs(
        manifest,
        Tree.first_of(project.checkout.root, REF, "HEAD"),
        recorded_traces(project.store, project.name, manifest),
    )
    for entry in manifest.tasks:
        if entry.github_issue:
            if not (issue := project.forge.tracker.read(str(entry.github_issue))):
                raise InvalidInput(f"{entry.id}: {project.repo_slug} has no issue #{entry.github_issue}")
            specs[entry.id] = with_text_of(issue, specs[entry.id])
    listed = {key: Task(project=project.name, key=key, spec=spec) for key, spec in specs.items()}
    make_plan(nodes_of(listed, listed, project.settings))  # refuses a graph past the limits before anything is stored
    with project.store.write() as ledger:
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
    """Queue the issues that the operator asks for, and return notices for them.

    An issue that is named by its number must be open and readable. With `revive`, its cancellation ends.
    """
    tracker = project.forge.tracker
    tracker.catch_up(afresh=True)
    named, readers = (tracker.selected(selection), {}) if selection.mode == "list" else ({}, tracker.listing(selection))
    with project.store.read() as ledger:
        known = set(ledger.keys(project.name))
    refuse_missing(project.repo_slug, selection, named.keys() | known)
    found, notices = store_issues(project, [selection], readers, already_read=named)
    with project.store.write() as ledger:
        for key in named.keys() & known if revive else ():
            if (task := ledger.task(project.name, key)).cancelled:
                ledger.apply(steering.uncancel(task, project.settings))
    excluded = {key: project.settings.forge.excluding(found[key].labels) for key in sorted(found, key=key_order)}
    return notices + [f"#{key} is left out: it has the label {label}" for key, label in excluded.items() if label]


def refuse_missing(repo: str | None, selection: Selection, present: set[str]) -> None:
    """Refuse a selection that names an issue which is not `present`."""
    if selection.mode == "list" and (missing := sorted(selection.keys - present, key=key_order)):
        raise SubschedError(f"not an open issue of {repo}: {', '.join(f'#{key}' for key in missing)}")
