"""Keeps the daemon and the UI up, for `serve`, `dashboard` and `up`. It grants nothing."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from subprocess import Popen

from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.ui_address import UiAddress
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


def serve_home(home: Home, *, with_daemon: bool, ui: UiAddress | None, ready: Callable[[], None], say: Say) -> None:
    """Serve every project of a home until interrupted. `ready` is called once the UI answers."""
    if with_daemon and ui:  # alone in a container, it may be published through a proxy that has a login
        ui.refuse_open_network()
    daemon = Daemon(home, store := Store(home))
    with ExitStack() as stack:
        if with_daemon:
            stack.enter_context(daemon.in_use())
            stack.callback(daemon.stop)  # a standing grant would keep it up
            say(f"The daemon's log is {daemon.log}.")
        server = stack.enter_context(daemon.serving_ui(ui, alone=not with_daemon)) if ui else None
        if ui:
            ready()
            if not is_loopback(ui.host.lower()) and not ui.login:
                say(f"It answers only at loopback names, and at those in {HOSTS_VARIABLE}.")
        Service(home, store, daemon if with_daemon else None, server).tend_for_ever(1, say)


def serve_dashboard(
    project: Project, address: UiAddress, interval: float, *, ready: Callable[[], None], say: Say
) -> None:
    """Serve the daemon and the UI until interrupted. `ready` is called once the UI answers."""
    if not interval > 0:
        raise InvalidInput("--interval: expected a positive number of seconds")
    address.refuse_open_network()
    daemon = Daemon(project.home, project.store)
    with daemon.in_use(), daemon.serving_ui(address) as ui:
        ready()
        Service(project.home, project.store, daemon, ui, project.name).tend_for_ever(min(interval, 60), say)
