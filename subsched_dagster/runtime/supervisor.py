"""Keeps the code servers and Dagster's daemon running for as long as anything wants them."""

import fcntl
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import yaml

from subsched_dagster import locks
from subsched_dagster.errors import Outage
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import shape_of
from subsched_dagster.project import Project
from subsched_dagster.runtime import daemon_entry, dagster_cli, retention, storage
from subsched_dagster.runtime.awake import StayAwake
from subsched_dagster.runtime.daemon import BACKLOG_SOCKET, PIPELINE_SOCKET, UI_WORKSPACE_FILE, WORKSPACE_FILE, Daemon
from subsched_dagster.runtime.drawing import Drawing
from subsched_dagster.runtime.environment import FORGE_ACCESS, NOTIFICATIONS, environment, secret_variables
from subsched_dagster.runtime.leftovers import Tidier
from subsched_dagster.runtime.switches import note_stopped_sensors
from subsched_dagster.runtime.workers import workers
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store import backups
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import DamagedStore, StoreError, Unreachable
from subsched_dagster.store.seat import Seat

REDRAW_SECONDS = 5
REST_PER_LOAD = 4
"""After a load of the graph, the next waits this many times as long, so that a busy night is not spent on drawing."""
RETRY_SECONDS = 30
MAX_LOG_BYTES = 20 << 20
MAX_QUICK_DEATHS = 5
SIGN_OFF_SECONDS = 15
INSPECTION_SECONDS = 120


class _DamagedStorage(Exception):
    pass


class Child:
    """A Python process that ends with the supervisor. One that keeps failing as it starts ends the supervisor."""

    def __init__(self, *arguments: str, env: Mapping[str, str]) -> None:
        self._argv, self._env = _python(*arguments), env
        self._stack = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._quick_deaths = 0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        died_young = self._process and (self._process.poll() or 0) > 0 and time.monotonic() - self._started_at < 30
        self._quick_deaths = self._quick_deaths + 1 if died_young else 0
        if self._quick_deaths >= MAX_QUICK_DEATHS:
            sys.exit(f"{' '.join(self._argv)} keeps failing")
        self.stop()
        self._process = self._stack.enter_context(tethered(self._argv, grace=1, env=self._env))
        self._started_at = time.monotonic()

    def stop(self) -> None:
        self._stack.close()


class BacklogServer:
    """Runs the code server of the `backlog` location, and replaces it when the graph has changed.

    A new server loads beside the old one and then takes over its socket, so the UI is never without the graph.
    Only the UI needs it, so no failure of it ends the supervisor.
    """

    def __init__(self, drawing: Callable[[], object], env: Mapping[str, str]) -> None:
        self._drawing, self._env = drawing, env
        self._serving, self._loading = ExitStack(), ExitStack()
        self._newest: subprocess.Popen[bytes] | None = None
        self._new_socket: Path | None = None
        self._drawn: object = None
        self._next_look = self._loading_since = 0.0

    def tend(self) -> None:
        """Take the next step that is due: load a new server, switch to one that has loaded, or drop a dead one."""
        now = time.monotonic()
        if self._newest and self._newest.poll() is not None:
            self._loading.close()
            self._newest, self._new_socket = None, None
            self._next_look = now + RETRY_SECONDS
        elif self._new_socket:
            if self._new_socket.exists():
                self._new_socket.replace(BACKLOG_SOCKET)
                self._serving.close()
                self._serving, self._new_socket = self._loading.pop_all(), None
                self._next_look = now + max(REDRAW_SECONDS, REST_PER_LOAD * (now - self._loading_since))
        elif now >= self._next_look:
            self._next_look = now + REDRAW_SECONDS
            if (current := self._drawing()) != self._drawn or not self._newest:
                self._drawn, self._loading_since = current, now
                self._load()

    def close(self) -> None:
        self._loading.close()
        self._serving.close()
        self._newest, self._new_socket, self._next_look = None, None, 0.0
        BACKLOG_SOCKET.unlink(missing_ok=True)

    def _load(self) -> None:
        # A server removes the path that it was given as it ends, so no two get the same.
        self._new_socket = Path(f"backlog-{uuid.uuid4().hex[:8]}.sock")
        self._loading.callback(self._new_socket.unlink, missing_ok=True)
        argv = _python(*_code_server("backlog", self._new_socket), "--lazy-load-user-code")  # the UI shows an error
        self._newest = self._loading.enter_context(tethered(argv, env=self._env))


def main() -> None:
    home = Home.locate()
    store = Store(home)
    daemon = Daemon(home, store)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with (
        suppress(BlockingIOError),
        locks.holding(daemon.lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as lock,
        closing(Seat(store)) as seat,
    ):
        while not seat.hold():
            taken = f"{store.database} has a daemon already, in another home or on another machine"
            if not Cluster.find():
                sys.exit(taken)
            print(f"Waiting: {taken}", flush=True)  # it is the one on a lost node, which the server soon drops
            time.sleep(5)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        _back_up(home, store, "start")
        _write_workspaces()
        while True:
            storage.prepare(home)
            with suppress(_DamagedStorage):
                _supervise(daemon, store, seat)
                break
        _remove_last_workers(home)


def _back_up(home: Home, store: Store, kind: str) -> None:
    try:
        backups.take(home, store.database, kind)
    except DamagedStore:
        raise
    except StoreError as error:  # there may be room for the work, and none for a copy
        with suppress(OSError):
            print(f"No backup was taken: {error}", flush=True)


def _inspect(home: Home, store: Store) -> None:
    """Take the daily backup if it is due, and raise if Dagster's storage is damaged."""
    if backups.daily_is_due(home):
        _back_up(home, store, "daily")
    if storage.fault(home):
        raise _DamagedStorage


def _write_workspaces() -> None:
    pipeline = {"grpc_server": {"socket": str(PIPELINE_SOCKET), "location_name": "pipeline"}}
    backlog = {"grpc_server": {"socket": str(BACKLOG_SOCKET), "location_name": "backlog"}}
    # The backlog has no sensor, and a run carries its code's origin, so Dagster's daemon need not know of it.
    Path(WORKSPACE_FILE).write_text(yaml.safe_dump({"load_from": [pipeline]}))
    Path(UI_WORKSPACE_FILE).write_text(yaml.safe_dump({"load_from": [pipeline, backlog]}))


def _python(*arguments: str) -> list[str]:
    return [sys.executable, "-m", *arguments, "--log-level", "warning"]


def _code_server(location: str, socket: Path) -> list[str]:
    return [
        *(dagster_cli.__name__, "api", "grpc", "--socket", str(socket), "--empty-working-directory"),
        *("--module-name", "subsched_dagster.definitions", "--attribute", location),
    ]


def _supervise(daemon: Daemon, store: Store, seat: Seat) -> None:
    """Start the children, and start each again when it dies or its definitions change, until nothing wants them."""
    secrets = (*FORGE_ACCESS, *secret_variables(store))  # the sensors blank an agent's out of what they publish
    basic, for_runs = environment(daemon.home), environment(daemon.home, *secrets)
    for_sensors = environment(daemon.home, *secrets, *NOTIFICATIONS)
    backlog = BacklogServer(Drawing(daemon.home, store), basic)
    # It has more workers than the sensors have threads.
    code = Child(*_code_server("pipeline", PIPELINE_SOCKET), "--max-workers", "40", env=for_sensors)
    scheduler = Child(daemon_entry.__name__, "run", "--workspace", WORKSPACE_FILE, env=for_runs)
    loaded, wanted, current, inspect_at = None, True, _fingerprint(daemon.home, store), 0.0
    with ExitStack() as stack:
        stack.enter_context(locks.holding(daemon.ready_mark))
        awake = stack.enter_context(closing(StayAwake()))
        trimming = stack.enter_context(ExitStack())
        tidier = stack.enter_context(closing(Tidier(daemon.home, store, basic)))
        stack.callback(backlog.close)
        stack.callback(code.stop)
        stack.callback(scheduler.stop)
        while wanted:
            # The daemon and the UI notice a new code server, and load its definitions.
            if current != loaded or not code.running:
                code.stop()
                PIPELINE_SOCKET.unlink(missing_ok=True)
                code.start()
                loaded = current
            if not scheduler.running:
                scheduler.start()
            if daemon.log.stat().st_size > MAX_LOG_BYTES:
                os.truncate(daemon.log, 0)
            time.sleep(1)
            try:
                wanted, current = _is_wanted(daemon, seat), _fingerprint(daemon.home, store)
                awake.hold(daemon.busy)
                tidier.tend()
                if daemon.viewed:
                    backlog.tend()
                else:
                    backlog.close()
                if time.monotonic() > inspect_at:
                    inspect_at = time.monotonic() + INSPECTION_SECONDS
                    _inspect(daemon.home, store)
                    if retention.is_due(daemon.home):
                        trimming.close()
                        trimming.enter_context(tethered([sys.executable, "-m", retention.__name__], env=basic))
                note_stopped_sensors(daemon.home, store)
            except DamagedStore:  # it cannot be restored while this runs
                raise
            except StoreError:  # a full disk passes; the daemon has to be there when it does
                continue


def _is_wanted(daemon: Daemon, seat: Seat) -> bool:
    """Say whether to go on. Wait for a database that is away, since a child started meanwhile could only fail."""
    while True:
        with suppress(Unreachable):
            return seat.hold() and daemon.wanted
        time.sleep(1)


def _remove_last_workers(home: Home) -> None:
    """Wait for the last passes' workers to end, and remove them, since no sensor is left to do that."""
    deadline = time.monotonic() + SIGN_OFF_SECONDS
    with suppress(Outage):
        for worker in workers(home):
            while not worker.death() and time.monotonic() < deadline:
                time.sleep(0.1)
            if worker.death():
                worker.remove()


def _fingerprint(home: Home, store: Store) -> object:
    """Return what the pipeline's definitions are built from. Everything else in the settings is read at each use."""
    with store.read() as ledger:
        states = ledger.projects()
    return [(state.name, shape_of(Project(home, store, state))) for state in states]


if __name__ == "__main__":
    try:
        main()
    except StoreError as failure:
        sys.exit(str(failure))
