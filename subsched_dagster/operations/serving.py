"""Keeps the daemon and the UI up for every project, as a service does. It grants nothing."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import Unreachable


def serve_home(home: Home, *, with_daemon: bool, ui: tuple[str, int] | None, say: Callable[[str], None]) -> None:
    """Until interrupted. `ui` is a host and a port."""
    daemon = Daemon(home, store := Store(home))
    with ExitStack() as stack:
        if with_daemon:
            stack.enter_context(daemon.in_use())
            stack.callback(daemon.stop)  # a standing grant would keep it up
            say(f"The daemon's log is {daemon.log}.")
        server = stack.enter_context(daemon.serving_ui(ui[1], ui[0], alone=not with_daemon)) if ui else None
        if ui:
            say(f"The UI is at http://{ui[0]}:{ui[1]}.")
        problem = None
        while not server or server.poll() is None:
            try:
                with store.read():  # so that the service's log says when the database is away
                    pass
                if with_daemon:
                    daemon.ensure(None)
                problem = None
            except Unreachable as error:
                if problem != (problem := str(error)):
                    say(problem)
            time.sleep(1)
        raise SubschedError(f"the UI has stopped; see {home.daemon / 'ui.log'}")
