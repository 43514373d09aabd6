"""Reads a project once, for a page that shows many sides of it. It works while the settings are broken."""

from dataclasses import dataclass, replace
from functools import cached_property

from subsched_dagster.errors import InvalidInput
from subsched_dagster.kept_settings import for_showing
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.project import Project
from subsched_dagster.scheduling.behind import Behind
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.views.status import Outlook, outlook

_ENDED = (Status.COMPLETE, Status.CANCELLED, Status.SKIPPED, Status.FAILED)
_BROKEN = Wait("nothing starts until the settings are mended", code="BROKEN_SETTINGS")


@dataclass(frozen=True)
class Survey:
    project: Project
    situation: Situation
    views: dict[str, TaskView]
    problem: str | None
    """What is wrong with its settings, or with a graph that is past the limits."""

    @cached_property
    def behind(self) -> Behind:
        return Behind(self.situation)

    @cached_property
    def outlook(self) -> Outlook:
        return outlook(self.situation, list(self.views.values()))

    @property
    def critical_path(self) -> list[str]:
        """The longest chain of the tasks that are left, whether or not they can move."""
        plan = self.situation.plan
        left = [key for key in plan.tasks if self.views[key].status not in _ENDED]
        return [key for key in plan.critical_path(left) if self.views[key].status not in _ENDED]


def survey(project: Project) -> Survey:
    project, problem = for_showing(project)
    situation = project.situation()
    try:
        views = overview(situation)
    except InvalidInput as error:
        return Survey(project, replace(situation, tasks={}), {}, str(error))
    if problem:
        views = [replace(view, wait=_BROKEN) if view.moving and not view.task.claim else view for view in views]
    return Survey(project, situation, {view.task.key: view for view in views}, problem)
