"""Forgets one of the home's projects, or follows its checkout to another folder."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import check_repo
from subsched_dagster.home import Home
from subsched_dagster.operations.projects import describe
from subsched_dagster.project import Project, settings_of
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store import forgetting
from subsched_dagster.store.binding import home_id
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.views.projects import all_projects


class Forgotten(BaseModel):
    name: str
    unfinished: int
    open_pull_requests: int
    revoked: bool
    folder: Path | None
    """What stays on disk: its bare repository, workspaces and logs."""


def forget(home: Home, name_or_path: str) -> Forgotten:
    """Remove a project from the store. Its folder stays on disk."""
    project = _find(all_projects(home), name_or_path)
    with project.store.write() as ledger:
        _refuse_while_working(ledger, project.name)
        unfinished = [task for task in ledger.tasks(project.name).values() if not task.complete]
        revoked = any(grant.live(ledger.now) for grant in ledger.grants(project.name))
        forgetting.forget(home, ledger, project.name)
    return Forgotten(
        name=project.name,
        unfinished=len(unfinished),
        open_pull_requests=sum(bool(task.pr and task.pr.state == "open") for task in unfinished),
        revoked=revoked,
        folder=project.folder if any(project.folder.glob("*")) else None,
    )


def move(home: Home, name_or_path: str, directory: Path, *, new_address: bool = False) -> ProjectState:
    """Point a project at its checkout's new directory, and with `new_address` at the forge that its settings name."""
    project, there = _find(all_projects(home), name_or_path), describe(directory)
    if not there.git_dir.is_dir():
        raise InvalidInput(f"{there.root} is not a git checkout")
    with project.store.write() as ledger:
        _refuse_while_working(ledger, project.name)
        state = ledger.project(project.name)
        if state.settings_path and state.settings_path.is_relative_to(state.root):
            state = state.but(settings_path=there.root / state.settings_path.relative_to(state.root))
        state = state.but(root=there.root, git_dir=there.git_dir, identity=there.identity, downtimes={})
        if project.repository.path.exists():  # its commits have been brought here
            state = state.but(home_id=home_id(home))
        settings = settings_of(state)
        if new_address and state.issues_api:
            state = state.but(issues_api=settings.forge.api_url)
        check_repo(state, settings)
        if (other := ledger.project_at(there.root)) and other.name != state.name:
            if ledger.keys(other.name) or ledger.grants(other.name):
                raise InvalidInput(f"{there.root} is the project {other.name}; forget that one first")
            forgetting.forget(home, ledger, other.name)  # a mere look at the new place has registered it
        forgetting.relocate(home, ledger, state)
        ledger.record(state.name, "moved", f"the checkout is now {state.root}")
    return state


def _find(projects: Sequence[Project], name_or_path: str) -> Project:
    named = [project for project in projects if project.name == name_or_path]
    placed = [project for project in projects if name_or_path and project.checkout.root == Path(name_or_path).resolve()]
    if not named + placed:
        raise InvalidInput(f"there is no project {name_or_path}; `subsched projects` lists them")
    return (named + placed)[0]


def _refuse_while_working(ledger: Ledger, name: str) -> None:
    for grant in ledger.grants(name):
        if grant.holder != "allow" and grant.live(ledger.now):
            raise InvalidInput(f"`subsched {grant.holder}` is working on {name}; stop that first")
    for task in ledger.claimed_tasks():
        if task.project == name and task.claim and ledger.now < task.claim.expires_at:
            raise InvalidInput(f"{task.name} is running in {name}; let its pass end, or cancel it")
