"""Sorts the tasks that need no person into those that run, those that are next, and those that are just done."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from subsched_dagster.lifecycle.status import Status
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.scheduling.execution import OVER
from subsched_dagster.scheduling.order import rank
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.views.survey import Survey

Row = tuple[Survey, TaskView]
_LATELY, _TOO_CLOSE = timedelta(days=1), timedelta(seconds=30)


@dataclass(frozen=True)
class Agenda:
    working: list[Row]
    waiting: list[Row]
    """In about the order in which they will start."""
    done: list[Row]
    """In the last day, the newest first."""
    eta: datetime | None
    """When the last task that needs no person would end. None while nothing may start, or it is overdue."""


def agenda(surveys: Sequence[Survey]) -> Agenda:
    rows = [(survey, view) for survey in surveys for view in survey.views.values()]
    waiting = [
        (survey, view)
        for survey, view in rows
        if not view.task.claim and (view.status not in OVER or view.status is Status.BLOCKED)
    ]
    done = [
        (view.task.finished_at, (survey, view))
        for survey, view in rows
        if view.task.complete and view.task.finished_at and survey.situation.now - view.task.finished_at < _LATELY
    ]
    ends = [(each.outlook.estimated_completion_at, each.situation.now) for each in surveys if _may_work(each)]
    return Agenda(
        working=[row for row in rows if row[1].task.claim and not row[1].task.published],
        waiting=sorted(waiting, key=_turn),
        done=[row for _, row in sorted(done, key=lambda pair: pair[0], reverse=True)],
        eta=max((end for end, now in ends if end and end - now >= _TOO_CLOSE), default=None),
    )


def _turn(row: Row) -> tuple[object, ...]:
    plan, view = row[0].situation.plan, row[1]
    is_behind = view.status is Status.WAITING_DEPENDENCY
    place = rank(plan, view.task.key) if view.task.key in plan.nodes else ()
    return view.stuck, is_behind, not view.moving, not view.task.requested, (view.wave or 0) * is_behind, place


def _may_work(survey: Survey) -> bool:
    situation = survey.situation
    is_stopped = (
        survey.problem or situation.pause or situation.next_opening or "dispatch" in situation.project.stopped_sensors
    )
    is_served = Daemon(survey.project.home, survey.project.store).serves(survey.project.name)
    return is_served and not is_stopped and not all(situation.lacking_consents.values())
