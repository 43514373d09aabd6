"""The Python API. Import these names from `subsched_dagster`."""

from subsched_dagster.api.events import Event
from subsched_dagster.api.results import ExecutionResult, WavePlan
from subsched_dagster.api.scheduler import Scheduler
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.views.status import StatusReport as ExecutionState

__all__ = ["Event", "ExecutionResult", "ExecutionState", "InvalidInput", "Scheduler", "SubschedError", "WavePlan"]
