"""Serves the UI, and grants nothing."""

import time
from collections.abc import Callable

from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.project import Project
from subsched_dagster.runtime.daemon import Daemon


def serve_dashboard(project: Project, host: str, port: int, interval: float, ready: Callable[[str], None]) -> None:
    """Until interrupted."""
    if not interval > 0:
        raise InvalidInput("--interval: expected a positive number of seconds")
    if host.lower() not in ("127.0.0.1", "localhost"):
        tunnel = f"ssh -L {port}:127.0.0.1:{port} THIS-MACHINE"
        raise InvalidInput(
            f"--host: the UI has no login, so it listens on 127.0.0.1 only; from elsewhere, use {tunnel}"
        )
    daemon = Daemon(project.home, project.store)
    with daemon.in_use(), daemon.serving_ui(port) as ui:
        ready(f"http://127.0.0.1:{port}")
        while ui.poll() is None:
            daemon.ensure(project.name)
            time.sleep(min(interval, 60))
        raise SubschedError(f"the UI has stopped; see {project.home.daemon / 'ui.log'}")
