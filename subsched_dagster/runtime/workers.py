"""Run workers. A process or a container has a record in the home until it is known to be gone; a Job needs none."""

import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from subsched_dagster import locks
from subsched_dagster.home import Home
from subsched_dagster.runtime.environment import environment
from subsched_dagster.runtime.fork_server import fork_worker
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.text import tail

if TYPE_CHECKING:
    from subsched_dagster.runtime.container_worker import WorkerContainer


class Worker(Protocol):
    @property
    def run_id(self) -> str: ...

    def death(self) -> str | None:
        """Return how the worker ended, or none while it lives."""

    def hindrance(self) -> str | None:
        """Return what a cluster has done to keep the run from working, if anything."""

    def interrupt(self) -> None: ...

    def remove(self) -> None: ...


@dataclass(frozen=True)
class _Record:
    home: Home
    run_id: str

    def hindrance(self) -> str | None:
        return None

    def _file(self, suffix: str) -> Path:
        return self.home.daemon / "workers" / f"{self.run_id}.{suffix}"


class HostWorker(_Record):
    """A worker that is a plain process. It outlives the daemon, and holds a lock while it lives."""

    def start(self, arguments: Sequence[str], needs: Sequence[str] = (), variables: Mapping[str, str] = {}) -> None:
        """Run `dagster`. Beyond the basic variables, it inherits those that `needs` names, and gets `variables`."""
        with locks.holding(self._file("lock")) as lock, self._file("log").open("ab") as log:
            env = environment(self.home, *needs)
            fork_worker(arguments, env=env, extra=variables, pid_file=self._file("pid"), lock=lock, log=log)

    def death(self) -> str | None:
        if locks.is_held(self._file("lock")):
            return None
        return f"The run's worker has ended. Its last output:\n{tail(self._read('log'), 2000)}"

    def interrupt(self, number: int = signal.SIGTERM) -> None:
        with suppress(ProcessLookupError):
            if (pid := self._read("pid")) and locks.is_held(self._file("lock")):
                os.kill(int(pid), number)

    def remove(self) -> None:
        while locks.is_held(self._file("lock")):  # one that is starting has no id yet
            self.interrupt(signal.SIGKILL)
            time.sleep(0.02)
        for suffix in ("pid", "log", "lock"):
            self._file(suffix).unlink(missing_ok=True)

    def _read(self, suffix: str) -> str:
        with suppress(FileNotFoundError):  # another sensor has just removed it
            return self._file(suffix).read_text(errors="replace")
        return ""


class ContainerWorker(_Record):
    """A worker in a container. Its methods raise `Outage` while the Docker engine cannot be asked."""

    @cached_property
    def container(self) -> "WorkerContainer":
        from subsched_dagster.runtime.container_worker import WorkerContainer  # imports the Docker SDK

        return WorkerContainer(self.home, self.run_id)

    @property
    def record(self) -> Path:
        """The file that stands for the container in the home. It is locked while the container is being made."""
        return self._file("container")

    def death(self) -> str | None:
        return None if locks.is_held(self.record) else self.container.death()

    def interrupt(self) -> None:
        self.container.interrupt()

    def remove(self) -> None:
        self.container.remove()
        self.record.unlink(missing_ok=True)


def workers(home: Home, run_id: str | None = None) -> Sequence[Worker]:
    """Return the home's workers, or only one run's."""
    if cluster := Cluster.find():
        from subsched_dagster.runtime.job_worker import JobWorker  # imports the Kubernetes client

        return JobWorker.all(cluster, run_id)
    kinds: dict[str, type[HostWorker | ContainerWorker]] = {".log": HostWorker, ".container": ContainerWorker}
    records = [path for path in home.daemon.glob("workers/*") if path.suffix in kinds and run_id in (None, path.stem)]
    return [kinds[path.suffix](home, path.stem) for path in records]


def worker_of(home: Home, run_id: str) -> Worker | None:
    return next(iter(workers(home, run_id)), None)
