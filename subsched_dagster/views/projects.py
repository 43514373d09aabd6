"""Shows all the projects of a home: a line for each, or the status of all together."""

import os
from pathlib import Path

from pydantic import BaseModel

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import check_repo
from subsched_dagster.glance import Glance, Report
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store, was_made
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


def entries(home: Home) -> list[Entry]:
    return [_entry(project) for project in all_projects(home)]


def status_of_all(home: Home) -> Report:
    """Return the status of every project.

    Quota belongs to a login, so each agent is shown once, as the first project that enables it sees it.
    """
    reports = [_report(project) for project in all_projects(home)]
    capacities: dict[str, Report] = {}
    for report in reports:
        for capacity in report.pop("capacities"):
            capacities.setdefault(capacity["agent"], capacity)
    return {"projects": reports, "capacities": list(capacities.values())}


def all_projects(home: Home) -> list[Project]:
    """Return every project of a home, without making a store or registering one."""
    if not (home.database_url or was_made(home)):
        return []
    with (store := Store(home)).read() as ledger:
        return [Project(home, store, state) for state in ledger.projects()]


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
