"""Opens Dagster's web app on this home's instance and code servers."""

from collections.abc import Iterator
from contextlib import contextmanager

from dagster import DagsterInstance, __version__
from starlette.types import ASGIApp

from subsched_dagster.runtime.daemon import UI_WORKSPACE_FILE
from subsched_dagster.runtime.internals import (
    WorkspaceFileTarget,
    WorkspaceProcessContext,
    create_app_from_workspace_process_context,
)


@contextmanager
def dagster_ui() -> Iterator[ASGIApp]:
    with DagsterInstance.get() as instance:
        # The figures here are those of the `dagster-webserver` program.
        instance.optimize_for_webserver(statement_timeout=15_000, pool_recycle=3600, max_overflow=20)
        with WorkspaceProcessContext(instance, WorkspaceFileTarget([UI_WORKSPACE_FILE]), __version__) as workspace:
            yield create_app_from_workspace_process_context(workspace, live_data_poll_rate=2000)
