"""Gathers what a plan of a file can take from its surroundings: settings, the base commit and traces."""

from collections.abc import Callable
from pathlib import Path

from subsched_dagster.config.manifest import Manifest, bare_task_warnings, load_manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.local import REF, fetch_from_checkout
from subsched_dagster.forges.specs import Access
from subsched_dagster.home import Home
from subsched_dagster.operations.plans.traces import record_traces, recorded_traces
from subsched_dagster.operations.plans.tracing import trace_commands
from subsched_dagster.operations.projects import describe, open_project, refuse_sha256
from subsched_dagster.project import Project, settings_of
from subsched_dagster.store.database import Store, was_made
from subsched_dagster.store.errors import StoreError
from subsched_dagster.views.planning import Backlog, from_manifest
from subsched_dagster.workspace.tree import Tree


def settings_here(directory: Path, warn: Callable[[str], None]) -> Settings:
    """Return a directory's settings, or warn and return the defaults."""
    try:
        return settings_of(describe(directory))
    except InvalidInput as error:
        warn(f"Planning with the default settings: {error}")
        return Settings()


def manifest_backlog(directory: Path, path: Path, warn: Callable[[str], None], *, trace: bool) -> Backlog:
    """Return a manifest's tasks, ready to plan. With `trace`, run its commands first to see which files they use."""
    manifest, settings = load_manifest(path), settings_here(directory, warn)
    for warning in bare_task_warnings(manifest.tasks):
        warn(warning)
    base = Tree.first_of(directory, REF, "HEAD")
    project = open_project(Home.locate(), directory) if trace else _known_if_reachable(directory, warn)
    if project and trace:
        record_traces(project.store, project.name, _trace(project, manifest, base, warn))
    if not project:
        return from_manifest(manifest, base, settings, {})
    backlog = from_manifest(manifest, base, settings, recorded_traces(project.store, project.name, manifest))
    return _with_history(backlog, project.store, project.name)


def known_project(directory: Path) -> Project | None:
    """Return a directory's project, if it has one, without registering it or making a home."""
    home = Home.named()
    if not was_made(home):
        return None
    with (store := Store(home)).read() as ledger:
        state = ledger.project_at(describe(directory).root)
    return Project(home, store, state) if state else None


def _known_if_reachable(directory: Path, warn: Callable[[str], None]) -> Project | None:
    try:
        return known_project(directory)
    except (StoreError, InvalidInput) as error:
        warn(f"Planning without what earlier runs have shown: {error}")
        return None


def _with_history(backlog: Backlog, store: Store, project: str) -> Backlog:
    """Add which files earlier runs changed, and how long they took. The whole manifest is still planned."""
    with store.read() as ledger:
        stored = ledger.tasks(project)
    tasks = {
        key: task.but(changed=stored[key].changed) if key in stored else task for key, task in backlog.tasks.items()
    }
    return Backlog(
        tasks
        | {f"earlier:{key}": task.but(spec=task.spec.but(blocks=())) for key, task in stored.items() if task.complete},
        backlog.settings,
    )


def _trace(project: Project, manifest: Manifest, base: Tree, say: Callable[[str], None]) -> dict[str, Access]:
    """Trace a manifest's shell commands in their planned order, and return what each used, by command."""
    if not base.commit:
        raise InvalidInput("--trace needs a git repository with a commit")
    refuse_sha256(project.checkout.root)
    commit = fetch_from_checkout(project.checkout, project.repository, base.commit)
    commands = {entry.id: entry.command for entry in manifest.tasks if entry.in_shell}
    order = from_manifest(manifest, base, project.settings, {}).plan().tasks
    traced = trace_commands(project, commit, {key: commands[key] for key in order if key in commands}, say)
    return {commands[key]: access for key, access in traced.items()}
