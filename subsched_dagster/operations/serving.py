"""Keeps the daemon and the UI up, for `serve`, `dashboard` and `up`. It grants nothing."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from subprocess import Popen

from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.runtime.daemon import LOOPBACK, Daemon
from subsched_dagster.runtime.ui_hosts import HOSTS_VARIABLE, is_loopback
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import Unreachable

Say = Callable[[str], None]


@dataclass(frozen=True)
class Service:
    home: Home
    store: Store
    daemon: Daemon | None
    ui: "Popen[bytes] | None"
    project: str | None = None
    """The project that is served. Something else may be running a daemon for it."""

    def tend(self) -> str | None:
        """Start the daemon again if it has stopped. Return why the database is away, if it is: that is waited out."""
        if self.ui and self.ui.poll() is not None:
            raise SubschedError(f"the UI has stopped; see {self.home.daemon / 'ui.log'}")
        try:
            with self.store.read():
                pass
            if self.daemon:
                self.daemon.ensure(self.project)
        except Unreachable as error:
            return str(error)
        return None

    def tend_for_ever(self, interval: float, say: Say) -> None:
        said = None
        while True:
            if (problem := self.tend()) and problem != said:
                say(problem)
            said = problem
            time.sleep(interval)


def serve_home(home: Home, *, with_daemon: bool, ui: tuple[str, int] | None, say: Say) -> None:
    """Serve every project of a home until interrupted. `ui` is a host and a port."""
    if with_daemon and ui:
        _require_loopback(*ui)
    daemon = Daemon(home, store := Store(home))
    with ExitStack() as stack:
        if with_daemon:
            stack.enter_context(daemon.in_use())
            stack.callback(daemon.stop)  # a standing grant would keep it up
            say(f"The daemon's log is {daemon.log}.")
        server = stack.enter_context(daemon.serving_ui(ui[1], ui[0], alone=not with_daemon)) if ui else None
        if ui:
            say(f"The UI is at http://{ui[0]}:{ui[1]}.")
            if not is_loopback(ui[0].lower()):
                say(f"It answers only at loopback names, and at those in {HOSTS_VARIABLE}.")
        Service(home, store, daemon if with_daemon else None, server).tend_for_ever(1, say)


def serve_dashboard(project: Project, host: str, port: int, interval: float, *, ready: Say, say: Say) -> None:
    """Serve the daemon and the UI until interrupted. `ready` is given the UI's address."""
    if not interval > 0:
        raise InvalidInput("--interval: expected a positive number of seconds")
    _require_loopback(host, port)
    daemon = Daemon(project.home, project.store)
    with daemon.in_use(), daemon.serving_ui(port) as ui:
        ready(f"http://{LOOPBACK}:{port}")
        Service(project.home, project.store, daemon, ui, project.name).tend_for_ever(min(interval, 60), say)


def _require_loopback(host: str, port: int) -> None:
    if host.lower() not in (LOOPBACK, "localhost"):
        raise InvalidInput(
            f"--host: the UI has no login, so only a container's `serve --only ui` may listen beyond {LOOPBACK}; "
            f"from elsewhere, use ssh -L {port}:{LOOPBACK}:{port} THIS-MACHINE"
        )
