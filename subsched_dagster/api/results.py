"""The values that `Scheduler.plan` and `Scheduler.execute` return."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from subsched_dagster.lifecycle.status import Status
from subsched_dagster.operations.request import Request
from subsched_dagster.views.planning import Forecast
from subsched_dagster.views.status import TaskStatus

# FAILED means that a fallback stands in, and the fallback has a status of its own.
_SETTLED = (Status.COMPLETE, Status.READY_FOR_REVIEW, Status.SKIPPED, Status.FAILED)


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True)


class Wave(_Value):
    wave_index: int
    tasks: list[str]
    estimated_duration_ms: int


class Edge(_Value):
    from_: str = Field(alias="from")
    to: str
    type: str
    confidence: float | None = None
    file_path: str | None = None


class Cycle(_Value):
    cycle_path: list[str]
    resolution: Literal["edge_removed", "serialization_point", "user_required"]
    removed_edge: Edge | None = None


class FileConflict(_Value):
    file_path: str
    conflicting_tasks: list[str]
    kept_in_wave: str
    promoted_to_wave: int


class WavePlan(_Value):
    """The order in which tasks will run. Each field is the key of that name in `subsched plan --json`."""

    generated_at: int
    task_count: int
    wave_count: int
    critical_path_task_ids: list[str]
    estimated_duration_ms: int
    waves: list[Wave]
    dependency_graph: list[Edge]
    implicit_edges_added: list[Edge]
    cycles_detected: list[Cycle]
    file_conflicts_resolved: list[FileConflict]
    held_task_ids: list[str]
    _request: Request | None = None

    @classmethod
    def _of(cls, request: Request, forecast: Forecast) -> Self:
        plan = cls.model_validate(forecast.as_dict())
        plan._request = request
        return plan


class ExecutionResult(_Value):
    """How an execution ended."""

    tasks: list[TaskStatus]
    """The plan's tasks, as they stood at the end."""
    aborted: str | None
    """The reason given to `abort`."""

    @property
    def succeeded(self) -> bool:
        """Whether it was not aborted, and nothing is left to do but merge pull requests."""
        return self.aborted is None and all(task.status in _SETTLED for task in self.tasks)
