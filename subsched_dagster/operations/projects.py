"""Finds a directory's project, and on first use registers it and imports agent-scheduler's queue."""

import itertools
import re
from pathlib import Path

from filelock import FileLock

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import check_repo
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import keep_settings
from subsched_dagster.operations.identity import identity_in
from subsched_dagster.project import Project, settings_of
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store.binding import home_id
from subsched_dagster.store.database import Store
from subsched_dagster.store.forgetting import is_retired
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.workspace.git import Git

OLD_STATE = ".ai/scheduler.json"
IMPORTED = "queue_imported"


def describe(directory: Path, settings_path: Path | None = None, repo: str | None = None) -> ProjectState:
    """Return the project as its checkout and these flags define it. Nothing is stored."""
    if not directory.is_dir():
        raise InvalidInput(f"{directory} is not a directory")
    git = Git(directory, as_operator=True)
    found = git.attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
    root, git_dir = found.stdout.splitlines() if found.returncode == 0 else (directory, directory / ".git")
    return ProjectState(
        name=re.sub(r"[^a-z0-9]+", "_", Path(root).resolve().name.lower()).strip("_")[:40] or "project",
        root=Path(root).resolve(),
        git_dir=Path(git_dir).resolve(),
        settings_path=settings_path.resolve() if settings_path else None,
        repo=repo,
        identity=identity_in(Path(root)),
    )


def refuse_sha256(checkout: Path) -> None:
    """Refuse a repository whose commits git cannot exchange with ours, which are SHA-1."""
    if Git(checkout, as_operator=True).attempt("rev-parse", "--show-object-format").stdout.strip() == "sha256":
        raise InvalidInput(
            f"{checkout} is a SHA-256 repository, which subsched does not support; "
            "use one made with `git init --object-format=sha1`"
        )


def open_project(home: Home, directory: Path, *, config: Path | None = None, repo: str | None = None) -> Project:
    """Return a directory's project as it was last configured, and register it on first use.

    `config` and `repo` hold for the caller alone, so a daemon's stay as they are.
    """
    described, store = describe(directory), Store(home)
    with store.read() as ledger:
        state = ledger.project_at(described.root)
    if state is None:
        with store.write() as ledger:
            state = ledger.project_at(described.root) or _register(home, ledger, described)
    checkout = _with_old_queue(Project(home, store, state)).checkout
    settings_path = config.resolve() if config else checkout.settings_path
    return Project(home, store, checkout.but(settings_path=settings_path, repo=repo or checkout.repo))


def configure_project(home: Home, described: ProjectState) -> Project:
    """Store a command's flags in its project, where the daemon sees them too, and return the project."""
    settings_of(described)
    refuse_sha256(described.root)
    store = Store(home)
    with store.write() as ledger:
        state = ledger.project_at(described.root) or _register(home, ledger, described)
        flags = {"settings_path": described.settings_path, "repo": described.repo}
        if any(grant.live(ledger.now) for grant in ledger.grants(state.name)):
            flags = {}
            _refuse_other_flags(state, described)
        state = state.but(git_dir=described.git_dir, identity=described.identity, **flags)
        check_repo(state, settings_of(state))
        ledger.put_project(state.without_outages(lambda down: down.lasting))
    keep_settings(project := Project(home, store, state))
    return _with_old_queue(project)


def _with_old_queue(project: Project) -> Project:
    """Import agent-scheduler's queue, if the checkout has one that has not been imported, and return the project."""
    if not (path := project.checkout.root / OLD_STATE).exists() or _has_imported(project.store, project.name):
        return project
    from subsched_dagster.operations.takeover.importing import import_queue  # needed once in a repository's life

    with FileLock(project.home.lock(f"import-{project.name}")):
        if not _has_imported(project.store, project.name):
            import_queue(project, path, IMPORTED)
    return Project.named(project.home, project.name, project.store)


def _has_imported(store: Store, project: str) -> bool:
    with store.read() as ledger:
        return bool(ledger.events(project, kind=IMPORTED, limit=1))


def _refuse_other_flags(state: ProjectState, described: ProjectState) -> None:
    """Refuse another settings file or repository than those under which work is granted."""
    advice = "end that grant first (stop its `run` or `up`, or run `subsched allow --revoke`)"
    if described.settings_path and described.settings_file != state.settings_file:
        raise InvalidInput(f"work is granted here under {state.settings_file}; {advice}")
    if described.repo and described.repo != (state.repo or settings_of(state).forge.repo):
        raise InvalidInput(f"work is granted here for another repository; {advice}")


def _register(home: Home, ledger: Ledger, described: ProjectState) -> ProjectState:
    """Store a new project, under a name that no other has had."""
    taken = {project.name for project in ledger.projects()}
    names = itertools.chain([described.name], (f"{described.name}_{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in taken and not is_retired(home, name))
    state = described.but(name=name, home_id=home_id(home))
    ledger.put_project(state)
    return state
