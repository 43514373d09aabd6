"""Lists the projects of a home, reports on them together, forgets one, or follows its checkout to a new place."""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import check_repo
from subsched_dagster.glance import Glance, Report
from subsched_dagster.home import Home
from subsched_dagster.operations.projects import describe
from subsched_dagster.project import Project, settings_of
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store import forgetting
from subsched_dagster.store.binding import home_id
from subsched_dagster.store.database import Store, was_made
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.views.status import StatusReport, status

_NO_REPORT = StatusReport(
    waves=[],
    estimated_completion_at=None,
    critical_path=[],
    paused=False,
    pause_reason=None,
    pause_output=None,
    tasks=[],
    capacities=[],
)


class Heading(BaseModel):
    name: str
    root: Path
    repository: str | None
    problem: str | None
    """Why it cannot work, and what mends that."""


class Entry(Heading):
    tasks: int
    unfinished: int
    running: int
    granted: bool


class Forgotten(BaseModel):
    name: str
    unfinished: int
    open_pull_requests: int
    revoked: bool
    folder: Path | None
    """What stays on disk: its bare repository, workspaces and logs."""


def entries(home: Home) -> list[Entry]:
    return [_entry(project) for project in _projects(home)]


def status_of_all(home: Home) -> Report:
    """Return the status of every project.

    Quota belongs to a login, so each agent is shown once, as the first project that enables it sees it.
    """
    reports = [_report(project) for project in _projects(home)]
    capacities: dict[str, Report] = {}
    for report in reports:
        for capacity in report.pop("capacities"):
            capacities.setdefault(capacity["agent"], capacity)
    return {"projects": reports, "capacities": list(capacities.values())}


def forget(home: Home, name_or_path: str) -> Forgotten:
    """Remove a project from the store. Its folder stays on disk."""
    project = _find(_projects(home), name_or_path)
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


def move(home: Home, name_or_path: str, directory: Path) -> ProjectState:
    """Point a project at its checkout's new directory."""
    project, there = _find(_projects(home), name_or_path), describe(directory)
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
        check_repo(state, settings_of(state))
        if (other := ledger.project_at(there.root)) and other.name != state.name:
            if ledger.keys(other.name) or ledger.grants(other.name):
                raise InvalidInput(f"{there.root} is the project {other.name}; forget that one first")
            forgetting.forget(home, ledger, other.name)  # a mere look at the new place has registered it
        forgetting.relocate(home, ledger, state)
        ledger.record(state.name, "moved", f"the checkout is now {state.root}")
    return state


def _projects(home: Home) -> list[Project]:
    """Return every project of a home, without making a store or registering one."""
    if not (home.database_url or was_made(home)):
        return []
    with (store := Store(home)).read() as ledger:
        return [Project(home, store, state) for state in ledger.projects()]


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


def _heading(project: Project) -> Heading:
    state, problem = project.checkout, None
    repository = state.repo or state.issues_from
    if not os.path.isdir(state.root):  # unlike `Path.is_dir`, it never raises
        problem = (
            f"the checkout has been moved or deleted; `subsched projects move {state.name} PATH` follows it, "
            f"and `subsched projects forget {state.name}` drops it"
        )
    else:
        try:
            check_repo(project.checkout, project.settings)
            repository = project.repo_slug
        except InvalidInput as error:
            problem = str(error)
    return Heading(name=state.name, root=state.root, repository=repository, problem=problem)


def _entry(project: Project) -> Entry:
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name).values()
        granted = any(grant.live(ledger.now) for grant in ledger.grants(project.name))
    return Entry(
        **dict(_heading(project)),
        tasks=len(tasks),
        unfinished=sum(not task.complete for task in tasks),
        running=sum(task.claim is not None for task in tasks),
        granted=granted,
    )


def _report(project: Project) -> Report:
    heading, report = _heading(project), _NO_REPORT.model_dump(mode="json")
    try:
        if not heading.problem:
            report = Glance(project.home, project.checkout.root).recall() or status(project).model_dump(mode="json")
    except InvalidInput as error:  # such as a graph past the limits
        heading.problem = str(error)
    return heading.model_dump(mode="json") | report
