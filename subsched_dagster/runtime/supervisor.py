"""Keeps the code server and Dagster's daemon running for as long as anything wants them."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import yaml

from subsched_dagster.errors import Outage
from subsched_dagster.home import Home
from subsched_dagster.project import shape_of
from subsched_dagster.runtime import locks
from subsched_dagster.runtime.awake import StayAwake
from subsched_dagster.runtime.daemon import WORKSPACE_FILE, Daemon
from subsched_dagster.runtime.workers import workers
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store.database import Store, StoreError

# Relative to the shared working directory, because a socket's path may be only about 100 bytes.
SOCKET = Path("pipeline.sock")
MAX_LOG_BYTES = 20 << 20
MAX_QUICK_DEATHS = 5
SIGN_OFF_SECONDS = 15


class Child:
    def __init__(self, *arguments: str) -> None:
        self._argv = [sys.executable, "-m", *arguments, "--log-level", "warning"]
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
        self._process = self._stack.enter_context(tethered(self._argv, grace=1))
        self._started_at = time.monotonic()

    def stop(self) -> None:
        self._stack.close()


def main() -> None:
    home = Home.locate()
    store = Store(home.store)
    daemon = Daemon(home, store)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(BlockingIOError), locks.holding(daemon.lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as lock:
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        _configure(home)
        _supervise(daemon, lambda: _fingerprint(store))
        _sweep(home)


def _configure(home: Home) -> None:
    if not home.dagster.exists():
        # Dagster's storage is ruined if two processes create it at once, or if one is killed doing so.
        with tempfile.TemporaryDirectory(dir=home.path) as scratch:
            (made := Path(scratch, "dagster")).mkdir()
            create = [sys.executable, "-c", "import dagster; dagster.DagsterInstance.get().get_runs(limit=1)"]
            subprocess.run(create, env=os.environ | {"DAGSTER_HOME": str(made)}, check=True)
            made.rename(home.dagster)
    shutil.copyfile(Path(__file__).with_name("dagster.yaml"), home.dagster / "dagster.yaml")
    location = {"grpc_server": {"socket": str(SOCKET), "location_name": "pipeline"}}
    Path(WORKSPACE_FILE).write_text(yaml.safe_dump({"load_from": [location]}))


def _supervise(daemon: Daemon, fingerprint: Callable[[], object]) -> None:
    code = Child(
        *("dagster", "api", "grpc", "--socket", str(SOCKET), "--empty-working-directory"),
        *("--module-name", "subsched_dagster.definitions", "--attribute", "pipeline"),
    )
    scheduler = Child("dagster._daemon", "run", "--workspace", WORKSPACE_FILE)
    loaded, wanted, current = None, True, fingerprint()
    with ExitStack() as stack:
        stack.enter_context(locks.holding(daemon.ready_mark))
        awake = stack.enter_context(closing(StayAwake()))
        stack.callback(code.stop)
        stack.callback(scheduler.stop)
        while wanted:
            # The daemon and the UI notice a new code server, and load its definitions.
            if current != loaded or not code.running:
                code.stop()
                SOCKET.unlink(missing_ok=True)
                code.start()
                loaded = current
            if not scheduler.running and SOCKET.exists():
                scheduler.start()
            if daemon.log.stat().st_size > MAX_LOG_BYTES:
                os.truncate(daemon.log, 0)
            time.sleep(1 if scheduler.running else 0.2)
            with suppress(StoreError):  # a full disk passes; the daemon has to be there when it does
                wanted, current = daemon.wanted, fingerprint()
                awake.hold(daemon.busy)


def _sweep(home: Home) -> None:
    """The last passes' workers are still signing off, and no sensor is left to remove them."""
    deadline = time.monotonic() + SIGN_OFF_SECONDS
    with suppress(Outage):
        for worker in workers(home):
            while not worker.death() and time.monotonic() < deadline:
                time.sleep(0.1)
            if worker.death():
                worker.remove()


def _fingerprint(store: Store) -> object:
    """What the definitions are built from. Everything else in the settings is read at each use."""
    with store.read() as ledger:
        return [(state.name, shape_of(state)) for state in ledger.projects()]


if __name__ == "__main__":
    main()
