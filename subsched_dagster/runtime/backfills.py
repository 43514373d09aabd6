"""Makes a backfill follow its tasks.

Its runs only put the tasks ahead of the queue, so Dagster would call it finished before any work is done.
"""

from collections.abc import Collection, Sequence

from dagster import DagsterRun, RunsFilter

from subsched_dagster.home import Home
from subsched_dagster.kept_settings import for_showing
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.runtime.internals import BACKFILL_ID_TAG, PARTITION_NAME_TAG, BulkActionStatus, PartitionBackfill
from subsched_dagster.runtime.run_projects import project_of
from subsched_dagster.scheduling.execution import OVER
from subsched_dagster.scheduling.overview import overview

_DELIVERED = (Status.COMPLETE, Status.READY_FOR_REVIEW)


def followed(backfill: PartitionBackfill, runs: Sequence[DagsterRun]) -> PartitionBackfill | None:
    """Return a backfill whose runs have ended, with its tasks' result. None while any of them can still go on."""
    if not runs or not (project := project_of(runs[0], Home.locate())):
        return backfill
    keys = {run.tags.get(PARTITION_NAME_TAG) for run in runs}
    situation = for_showing(project)[0].situation()
    statuses = {view.task.key: view.status for view in overview(situation) if view.task.key in keys}
    if any(status not in OVER for status in statuses.values()):
        return None
    delivered = {key for key, status in statuses.items() if status in _DELIVERED}
    result = BulkActionStatus.COMPLETED_SUCCESS if delivered == keys else BulkActionStatus.COMPLETED_FAILED
    return _with_partitions(backfill, delivered)._replace(status=result)


def _with_partitions(backfill: PartitionBackfill, delivered: Collection[str]) -> PartitionBackfill:
    """Count the partitions of delivered tasks as done, and the others as failed."""
    if not (data := backfill.asset_backfill_data):
        return backfill
    target = data.target_subset
    subsets = {
        asset: subset.empty_subset().with_partition_keys(set(subset.get_partition_keys()).intersection(delivered))
        for asset, subset in target.partitions_subsets_by_asset_key.items()
    }
    done = target._replace(partitions_subsets_by_asset_key=subsets)
    data = data._replace(requested_subset=target, materialized_subset=done, failed_and_downstream_subset=target - done)
    return backfill._replace(asset_backfill_data=data)


class FollowsTasks:
    """A mixin for the storage of runs. The daemon tries to finish a backfill at each look, until that is stored."""

    def update_backfill(self, partition_backfill: PartitionBackfill) -> None:
        stored: PartitionBackfill | None = partition_backfill
        if partition_backfill.status in (BulkActionStatus.COMPLETED_SUCCESS, BulkActionStatus.COMPLETED_FAILED):
            its_own = RunsFilter(tags={BACKFILL_ID_TAG: partition_backfill.backfill_id})
            stored = followed(partition_backfill, self.get_runs(its_own))  # type: ignore[attr-defined]
        if stored:
            super().update_backfill(stored)  # type: ignore[misc]
