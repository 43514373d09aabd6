"""Every name that subsched takes from outside Dagster's public API. Check these before raising the cap on its version.

A name is imported when it is first asked for: the supervisor does without Dagster, and a run worker has no web server.
"""

from importlib import import_module
from typing import TYPE_CHECKING

CLI_MODULE = "dagster._cli"
"""The module of the `dagster` program, which the fork server imports ahead of its workers."""
DAEMON_MODULE = "dagster._daemon"
"""The module that the `dagster-daemon` program runs. That program need not be on PATH."""
SENSOR_LOOP_MODULE = "dagster._daemon.sensor"
"""The module that ticks the sensors. `daemon_entry` replaces two of its names."""
QUEUE_LOOP_MODULE = "dagster._daemon.run_coordinator.queued_run_coordinator_daemon"
"""The module that launches queued runs. `daemon_entry` wraps a method of each of two of its classes."""

SOURCES = {
    "AssetMaterializationPlannedData": "dagster._core.events",
    "BACKFILL_ID_TAG": "dagster._core.storage.tags",
    "BulkActionStatus": "dagster._core.execution.backfill",
    "CheckRunHealthResult": "dagster._core.launcher.base",
    "ConfigurableClassData": "dagster._serdes",
    "DOCKER_IMAGE_TAG": "dagster._core.storage.tags",
    "ExecuteRunArgs": "dagster._grpc.types",
    "LaunchRunContext": "dagster._core.launcher.base",
    "NoOpComputeLogManager": "dagster._core.storage.noop_compute_log_manager",  # dagster.yaml names it
    "PARTITION_NAME_TAG": "dagster._core.storage.tags",
    "PartitionBackfill": "dagster._core.execution.backfill",
    "SqlScheduleStorage": "dagster._core.storage.schedules",
    "SqliteEventLogStorage": "dagster._core.storage.event_log",
    "SqliteRunStorage": "dagster._core.storage.runs",
    "SqliteScheduleStorage": "dagster._core.storage.schedules",
    "UnresolvedAssetJobDefinition": "dagster._core.definitions.unresolved_asset_job_definition",
    "WorkerStatus": "dagster._core.launcher.base",
    "WorkspaceFileTarget": "dagster._core.workspace.load_target",
    "WorkspaceProcessContext": "dagster._core.workspace.context",
    "create_app_from_workspace_process_context": "dagster_webserver.app",
}

if TYPE_CHECKING:
    from dagster._core.definitions.unresolved_asset_job_definition import (
        UnresolvedAssetJobDefinition as UnresolvedAssetJobDefinition,
    )
    from dagster._core.events import AssetMaterializationPlannedData as AssetMaterializationPlannedData
    from dagster._core.execution.backfill import BulkActionStatus as BulkActionStatus
    from dagster._core.execution.backfill import PartitionBackfill as PartitionBackfill
    from dagster._core.launcher.base import CheckRunHealthResult as CheckRunHealthResult
    from dagster._core.launcher.base import LaunchRunContext as LaunchRunContext
    from dagster._core.launcher.base import WorkerStatus as WorkerStatus
    from dagster._core.storage.event_log import SqliteEventLogStorage as SqliteEventLogStorage
    from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager as NoOpComputeLogManager
    from dagster._core.storage.runs import SqliteRunStorage as SqliteRunStorage
    from dagster._core.storage.schedules import SqliteScheduleStorage as SqliteScheduleStorage
    from dagster._core.storage.schedules import SqlScheduleStorage as SqlScheduleStorage
    from dagster._core.storage.tags import BACKFILL_ID_TAG as BACKFILL_ID_TAG
    from dagster._core.storage.tags import DOCKER_IMAGE_TAG as DOCKER_IMAGE_TAG
    from dagster._core.storage.tags import PARTITION_NAME_TAG as PARTITION_NAME_TAG
    from dagster._core.workspace.context import WorkspaceProcessContext as WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget as WorkspaceFileTarget
    from dagster._grpc.types import ExecuteRunArgs as ExecuteRunArgs
    from dagster._serdes import ConfigurableClassData as ConfigurableClassData
    from dagster_webserver.app import (
        create_app_from_workspace_process_context as create_app_from_workspace_process_context,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in SOURCES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(SOURCES[name]), name)
