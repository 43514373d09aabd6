"""The UI's process, which serves Dagster's web app behind the guard. Its arguments are a host and a port."""

import logging
import sys

from subsched_dagster.runtime.dagster_cli import before_dagster


def main(host: str, port: int) -> None:
    before_dagster()
    import uvicorn
    from dagster import DagsterInstance, __version__

    from subsched_dagster.runtime.daemon import UI_WORKSPACE_FILE
    from subsched_dagster.runtime.internals import (
        WorkspaceFileTarget,
        WorkspaceProcessContext,
        create_app_from_workspace_process_context,
    )
    from subsched_dagster.runtime.ui_guard import Guard
    from subsched_dagster.runtime.ui_hosts import listed_hosts

    logging.basicConfig(format="%(asctime)s %(name)s %(levelname)s %(message)s")
    with DagsterInstance.get() as instance:
        # The figures here are those of the `dagster-webserver` program.
        instance.optimize_for_webserver(statement_timeout=15_000, pool_recycle=3600, max_overflow=20)
        with WorkspaceProcessContext(instance, WorkspaceFileTarget([UI_WORKSPACE_FILE]), __version__) as workspace:
            app = create_app_from_workspace_process_context(workspace, live_data_poll_rate=2000)
            uvicorn.run(Guard(app, listed_hosts()), host=host, port=port, log_level="warning")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
