"""What every sandbox backend is asked, and the loop that watches a running command."""

import queue
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Credential:
    """A one-line secret that the command finds in its environment."""

    variable: str
    value: str = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Parts of the value that are as secret by themselves."""

    def blanked(self, text: str) -> str:
        for secret in filter(None, (self.value, *self.secrets)):
            text = text.replace(secret, "[credential]")
        return text


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    workspace: Path
    """The working directory, and with `cache` the only host folder that a container sees."""
    owner: str
    """The task it runs for, as `project/key`; leftovers are found by it."""
    timeout: float
    stdin: bytes = b""
    env: Mapping[str, str] = field(default_factory=dict)
    credential: Credential | None = None
    hosts: tuple[str, ...] | None = None
    """Reachable on port 443 through the proxy. With `None`, a container has no network at all."""
    read_only: bool = False
    writable: tuple[str, ...] = ()
    """Folders of a read-only workspace that may be written all the same."""
    cache: Path | None = None
    """One task's own folder for downloads and installed tools."""


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """Callbacks, all made on the thread that called `Sandbox.run`."""

    stdout: Callable[[bytes], None] = _ignore
    stderr: Callable[[bytes], None] = _ignore
    note: Callable[[str], None] = _ignore
    """What the sandbox itself has to say, such as a host that it refused."""
    should_stop: Callable[[], bool] = lambda: False
    waiting: Callable[[], None] = lambda: None
    """Called again and again while the command waits for its turn to start."""


class Ending(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed out"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Exit:
    ending: Ending
    code: int | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def killed(self) -> bool:
        """By a signal that no fault of its own raises. A shell or a container reports 128 more than its number."""
        return any(self.code in (-number, 128 + number) for number in (signal.SIGKILL, signal.SIGTERM))

    def __str__(self) -> str:
        return f"exited with {self.code}" if self.ending is Ending.EXITED else self.ending.value


class Sandbox(Protocol):
    def run(self, command: Command, listener: Listener) -> Exit:
        """Run to the end; nothing of the command is alive on return. A missing program exits with 127.

        Raises `Outage` when the backend itself cannot work.
        """


Deliveries = queue.Queue[Callable[[], None] | None]
"""Listener calls, queued by a backend's reader threads. `None` says that the command has ended."""


def supervise(deliveries: Deliveries, timeout: float, listener: Listener) -> Ending:
    # The monotonic clock stands still while a laptop sleeps, so sleep spends no timeout.
    deadline = time.monotonic() + timeout
    while True:
        if listener.should_stop():
            return Ending.STOPPED
        if time.monotonic() > deadline:
            return Ending.TIMED_OUT
        try:
            deliver = deliveries.get(timeout=0.2)
        except queue.Empty:
            continue
        if deliver is None:
            return Ending.EXITED
        deliver()


def owner_of(project: str, key: str) -> str:
    """Return the name that marks a task's containers, by which they are found after a kill."""
    return f"{project}/{key}"
