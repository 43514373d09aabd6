"""Deletes Dagster's old runs, and keeps the partitions of delivered tasks green."""

import os
from datetime import UTC, datetime, timedelta

from dagster import AssetRecordsFilter, DagsterEventType, DagsterInstance

from subsched_dagster.home import Home
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.runtime import storage
from subsched_dagster.store import sqlite
from subsched_dagster.store.database import Store


def trim_runs(home: Home, store: Store, max_age: timedelta, max_runs: int, *, dry_run: bool) -> int:
    """Delete the finished runs that are too old or too many, and return their number."""
    if not storage.exists(home):
        return 0
    with store.read() as ledger:
        tasks = [task for state in ledger.projects() for task in ledger.tasks(state.name).values()]
    delivered = {(task.project, task.key) for task in tasks if task.stage in (Stage.MERGE, None)}
    claimed, oldest = {task.claim.run_id for task in tasks if task.claim}, datetime.now(UTC) - max_age
    os.environ.update(storage.variables(home))
    with DagsterInstance.from_config(str(home.dagster)) as instance:
        old = [
            record.dagster_run.run_id
            for rank, record in enumerate(instance.get_run_records())
            if (rank >= max_runs or record.update_timestamp < oldest)
            and record.dagster_run.is_finished
            and record.dagster_run.run_id not in claimed
        ]
        for run_id in () if dry_run else old:
            _keep_green(instance, run_id, delivered)
            instance.delete_run(run_id)
            sqlite.discard(home.dagster / "history/runs" / f"{run_id}.db")  # Dagster only empties it
    return len(old)


def _keep_green(instance: DagsterInstance, run_id: str, delivered: set[tuple[str, str]]) -> None:
    """Report again, without a run, the latest materializations of delivered tasks that would go with this run."""
    for record in instance.get_records_for_run(run_id, of_type=DagsterEventType.ASSET_MATERIALIZATION).records:
        made = record.asset_materialization
        if made and made.partition and (made.asset_key.path[0], made.partition) in delivered:
            same = AssetRecordsFilter(made.asset_key, asset_partitions=[made.partition])
            if all(each.run_id == run_id for each in instance.fetch_materializations(same, limit=1).records):
                instance.report_runless_asset_event(made)
