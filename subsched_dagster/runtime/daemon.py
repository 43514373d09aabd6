"""Borrows the user's one daemon or starts it, and serves the UI. Imports no Dagster, so that it stays quick."""

import fcntl
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

from subsched_dagster import locks
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.runtime.environment import (
    FORGE_ACCESS,
    NOTIFICATIONS,
    SUPERVISED_VARIABLE,
    environment,
    secret_variables,
)
from subsched_dagster.runtime.sessions import Sessions
from subsched_dagster.runtime.ui_address import LOOPBACK, UiAddress
from subsched_dagster.runtime.ui_hosts import listed_hosts
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store.database import Store
from subsched_dagster.store.seat import Seat
from subsched_dagster.text import tail

WORKSPACE_FILE = "workspace.yaml"
UI_WORKSPACE_FILE = "ui-workspace.yaml"
# Relative to the shared working directory, because a socket's path may be only about 100 bytes.
PIPELINE_SOCKET = Path("pipeline.sock")
BACKLOG_SOCKET = Path("backlog.sock")
_FOREIGN_SILENCE = timedelta(seconds=20)
_MAX_FAILED_STARTS = 3
_STEADY_SECONDS = 600


class Daemon:
    """The home's daemon as a command sees it. The daemon's own process is `supervisor`."""

    def __init__(self, home: Home, store: Store) -> None:
        self.home = home
        self.lock = home.daemon_lock
        self.log = home.daemon / "daemon.log"
        self._store = store
        self._users = home.users_lock
        self._viewers = home.daemon / "viewers.lock"
        self._started: subprocess.Popen[bytes] | None = None
        self._failed_starts, self._started_at = 0, 0.0

    @property
    def wanted(self) -> bool:
        """Whether a running command, a live grant or an unfinished pass needs the daemon."""
        with self._store.read() as ledger:
            busy = any(grant.live(ledger.now) for grant in ledger.grants()) or bool(ledger.claimed_tasks())
        return busy or locks.is_held(self._users, fcntl.LOCK_EX)

    @property
    def viewed(self) -> bool:
        """Whether a UI is being served."""
        return locks.is_held(self._viewers, fcntl.LOCK_EX)

    @property
    def busy(self) -> bool:
        """Whether any project has work that is running or will soon resume."""
        with self._store.read() as ledger:
            return any(state.demand.busy and ledger.now < state.demand.until for state in ledger.projects())

    @property
    def foreign(self) -> bool:
        """Whether something else runs a daemon, such as `dagster dev` or another machine."""
        with self._store.read() as ledger:
            names = [state.name for state in ledger.projects()]
        return Seat(self._store).is_taken() or any(map(self.served_elsewhere, names))

    def serves(self, project: str) -> bool:
        """Say whether any daemon, this home's or another, is there for the project."""
        return self._alive() or self.served_elsewhere(project) or Seat(self._store).is_taken()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the daemon wanted during the block. The last user to leave waits for it to end."""
        self._store.check()
        try:
            with locks.holding(self._users, fcntl.LOCK_SH):
                yield
        finally:
            deadline = time.monotonic() + 30
            while self._alive() and not self.wanted and time.monotonic() < deadline:
                time.sleep(0.1)

    def ensure(self, project: str | None) -> None:
        """Start the daemon, unless it is running or another one serves the project. Raise if it keeps failing."""
        if self._alive() or (project and self.served_elsewhere(project)):
            if self._failed_starts and time.monotonic() - self._started_at > _STEADY_SECONDS:
                self._failed_starts = 0
            return
        if self._started and self._started.returncode > 0:
            self._store.check()
            self._failed_starts += 1
            if self._failed_starts >= _MAX_FAILED_STARTS:
                output = tail(self.log.read_text(errors="replace"), 2000)
                raise SubschedError(f"the Dagster daemon does not stay up. The end of {self.log}:\n{output}")
        self._started_at = time.monotonic()
        needs = (*FORGE_ACCESS, *NOTIFICATIONS, *secret_variables(self._store))
        with self.log.open("ab") as log:
            self._started = subprocess.Popen(
                [sys.executable, "-m", "subsched_dagster.runtime.supervisor"],
                cwd=self.home.daemon,
                env=self._environment(*needs) | {SUPERVISED_VARIABLE: "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self) -> None:
        """Stop the daemon, if this object started it. Passes that are running go on."""
        if self._started:
            self._started.terminate()
            self._started.wait()

    def note_tick(self, project: str) -> None:
        """Record that another daemon, such as `dagster dev`, serves the project, so that `run` starts none."""
        if SUPERVISED_VARIABLE not in os.environ:
            with self._store.write() as ledger:
                ledger.put_memo("tick", ledger.now.isoformat(), project=project)

    @contextmanager
    def serving_ui(self, address: UiAddress, *, alone: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
        """Serve the UI during the block, once a daemon is ready. With `alone`, wait for a daemon and start none."""
        listed_hosts()  # refuses a mistake here, where the operator sees it
        host, port = address.host, address.port
        if not port_is_free(port, host):
            raise InvalidInput(f"port {port} is in use, or {host} is not this machine's; choose another with --port")
        while not self._ready():
            if not alone:
                self.ensure(None)
            time.sleep(0.2)
        if address.login:
            Sessions(self.home).note_origin(address.origin)
        argv = [sys.executable, "-m", "subsched_dagster.board.ui_server", json.dumps(asdict(address))]
        with locks.holding(self._viewers, fcntl.LOCK_SH), (self.home.daemon / "ui.log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            with tethered(argv, grace=3, cwd=self.home.daemon, env=self._environment(), **streams) as server:
                while not _listening(host, port):
                    if server.poll() is not None:
                        raise SubschedError(f"the UI did not start; see {log.name}")
                    time.sleep(0.2)
                yield server

    @property
    def ready_mark(self) -> Path:
        """The file that is locked once Dagster's storage exists, which two processes must not create at once."""
        return self.home.daemon / "ready.lock"

    def _environment(self, *needs: str) -> dict[str, str]:
        return environment(self.home, *needs) | {"DAGSTER_HOME": str(self.home.dagster)}

    def _ready(self) -> bool:
        return locks.is_held(self.ready_mark)

    def _alive(self) -> bool:
        return (self._started is not None and self._started.poll() is None) or locks.is_held(self.lock)

    def served_elsewhere(self, project: str) -> bool:
        with self._store.read() as ledger:
            tick = ledger.memo("tick", project=project)
        return tick is not None and ledger.now - datetime.fromisoformat(tick) < _FOREIGN_SILENCE


def port_is_free(port: int, host: str = LOOPBACK) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError:
            return False
    return True


def _listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
