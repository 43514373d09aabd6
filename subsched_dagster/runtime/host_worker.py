"""A run worker as a host process that outlives the daemon and holds a lock while it lives."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from dagster._core.launcher.base import CheckRunHealthResult, WorkerStatus

from subsched_dagster.home import Home
from subsched_dagster.runtime import locks
from subsched_dagster.text import tail


@dataclass(frozen=True)
class HostWorker:
    home: Home
    run_id: str

    def start(self, arguments: Sequence[str]) -> None:
        with locks.holding(self._file("lock")) as lock, self._file("log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dagster", *arguments],
                cwd=self.home.daemon,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            self._file("pid").write_text(str(process.pid))
        Thread(target=process.wait, daemon=True).start()

    def health(self) -> CheckRunHealthResult:
        if not self._file("lock").exists():
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The run has no worker.")
        if locks.is_held(self._file("lock")):
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        if not self._file("pid").exists():
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The run's worker has not started.")
        output = tail(self._file("log").read_text(errors="replace"), 2000)
        return CheckRunHealthResult(WorkerStatus.FAILED, f"The run's worker has died. Its last output:\n{output}")

    def interrupt(self) -> bool:
        if self.health().status is not WorkerStatus.RUNNING or not self._file("pid").exists():
            return False
        os.kill(int(self._file("pid").read_text()), signal.SIGTERM)
        return True

    def forget(self) -> None:
        if not locks.is_held(self._file("lock")):
            for suffix in ("pid", "log", "lock"):
                self._file(suffix).unlink(missing_ok=True)

    def _file(self, suffix: str) -> Path:
        return self.home.daemon / "workers" / f"{self.run_id}.{suffix}"


def host_workers(home: Home) -> list[HostWorker]:
    return [HostWorker(home, path.stem) for path in (home.daemon / "workers").glob("*.lock")]
