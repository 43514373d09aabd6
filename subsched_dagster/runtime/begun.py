"""Makes Dagster show a stage as running, or as failed, only once it has begun.

As a run is made, Dagster stores each of its assets and checks as planned. The UI shows all those as running until the
run ends, and as failed if it fails. So these plans are dropped, and each stage stores its own as it begins.
"""

from collections.abc import Sequence
from contextlib import suppress

from dagster import AssetKey, DagsterEvent, DagsterEventType, DagsterInstance, DagsterRun, EventLogEntry

from subsched_dagster.runtime.internals import AssetMaterializationPlannedData

_PLANS = (DagsterEventType.ASSET_MATERIALIZATION_PLANNED, DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED)
_OUR_WORDS = "The task has reached"


class OnlyBegun:
    """A mixin for the storage of runs' events."""

    def store_event(self, event: EventLogEntry) -> None:
        if not _is_early(event):
            super().store_event(event)  # type: ignore[misc]

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        if kept := [event for event in events if not _is_early(event)]:
            super().store_event_batch(kept)  # type: ignore[misc]


def mark_reached(instance: DagsterInstance, run: DagsterRun, asset: AssetKey, partition: str, step: str) -> None:
    """Store that a run is at this partition. Another instance than subsched's has planned it already."""
    if isinstance(instance.event_log_storage, OnlyBegun):
        event = DagsterEvent(
            DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value,
            run.job_name,
            event_specific_data=AssetMaterializationPlannedData(asset, partition),
            message=f"{_OUR_WORDS} {asset.path[-1]}.",
            step_key=step,
        )
        with suppress(Exception):  # the run's log is in a database, whose absence must not end the work
            instance.report_dagster_event(event, run.run_id, "DEBUG")


def _is_early(entry: EventLogEntry) -> bool:
    event = entry.dagster_event
    return event is not None and event.event_type in _PLANS and not (event.message or "").startswith(_OUR_WORDS)
