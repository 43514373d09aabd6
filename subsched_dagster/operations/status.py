"""The `status` report. Its JSON is an interface that scripts rely on."""

from pydantic import BaseModel

from subsched_dagster.core.board import Status
from subsched_dagster.core.overview import Standing, overview
from subsched_dagster.core.task import Stage
from subsched_dagster.operations.capacity import CapacityStatus, capacities
from subsched_dagster.project import Project


class TaskStatus(BaseModel):
    key: str
    title: str
    status: Status
    stage: Stage | None
    agent: str | None
    pr: int | None
    pr_url: str | None
    depends_on: tuple[str, ...]
    wave: int | None
    reason: str | None


class Report(BaseModel):
    paused: bool
    pause_reason: str | None
    pause_output: str | None
    tasks: list[TaskStatus]
    capacities: list[CapacityStatus]


def status(project: Project) -> Report:
    board = project.board()
    return Report(
        paused=bool(board.pause),
        pause_reason=board.pause.reason if board.pause else None,
        pause_output=board.pause.output or None if board.pause else None,
        tasks=[task_status(standing) for standing in overview(board)],
        capacities=capacities(board),
    )


def task_status(standing: Standing) -> TaskStatus:
    task = standing.task
    return TaskStatus(
        key=task.key,
        title=task.spec.title,
        status=standing.status,
        stage=task.stage,
        agent=task.claim.agent if task.claim and task.claim.agent else task.agent,
        pr=task.pr.number if task.pr else None,
        pr_url=task.pr.url if task.pr else None,
        depends_on=task.spec.depends_on,
        wave=standing.wave,
        reason=standing.reason,
    )
