"""The protocol that every sandbox backend implements, and the loop that watches a running command."""

import queue
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from subsched_dagster.config.verification import Service
from subsched_dagster.errors import Outage

BLANK = "[credential]"
STRAY_AGE = timedelta(hours=2)
"""A sandbox of no task that is older than this has been abandoned."""


@dataclass(frozen=True)
class Credential:
    """A one-line secret that the command finds in its environment."""

    variable: str
    value: str = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Parts of the value that must be blanked out even where they appear alone."""


def blanked(text: str, credentials: Iterable[Credential]) -> str:
    """Return the text with each secret replaced by a placeholder, the longest first, as one may contain another."""
    secrets = [secret for each in credentials for secret in (each.value, *each.secrets) if secret]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, BLANK)
    return text


@dataclass(frozen=True)
class Command:
    """A program to run in a sandbox, and all that it may use."""

    argv: tuple[str, ...]
    workspace: Path
    """The working directory. This and `cache` are the only host folders that a container can write."""
    owner: str
    """The task that it runs for, as `project/key`. Clean-up finds leftover containers by this."""
    timeout: float
    stdin: bytes = b""
    env: Mapping[str, str] = field(default_factory=dict)
    credentials: tuple[Credential, ...] = ()
    hosts: tuple[str, ...] | None = None
    """The hosts that it may reach, on port 443 through the proxy. With `None`, a container has no network at all."""
    read_only: bool = False
    writable: tuple[str, ...] = ()
    """Folders of a read-only workspace that may be written all the same."""
    cache: Path | None = None
    """One task's own folder for downloads and installed tools."""
    shown: Mapping[str, Path] = field(default_factory=dict)
    """Host files and folders that no sandbox can have written, by where a container sees them, read-only."""
    services: Mapping[str, Service] = field(default_factory=dict)
    """These are started for it alone. `Sandbox.serving` starts them for several commands."""
    installs: bool = False
    """It is one of `verification.setup`, whose downloads get the passwords of `isolation.registries` added."""


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """The callbacks through which a caller follows a command. All are made on the thread that called `Sandbox.run`."""

    stdout: Callable[[bytes], None] = _ignore
    stderr: Callable[[bytes], None] = _ignore
    note: Callable[[str], None] = _ignore
    """Called with messages from the sandbox itself, such as a host that it refused."""
    should_stop: Callable[[], bool] = lambda: False
    waiting: Callable[[], None] = lambda: None
    """Called again and again while the command waits for its turn to start."""
    hindered: Callable[[str], None] | None = None
    """Called with the reason why the command cannot start yet. Without it, that is a `note`."""


class Ending(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed out"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Exit:
    """How a command ended. It has a `code` only if it exited by itself."""

    ending: Ending
    code: int | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def killed(self) -> bool:
        """Return whether SIGKILL or SIGTERM ended it. Those come from outside, so they are not the command's fault.

        A shell or a container reports a signal as 128 plus its number.
        """
        return any(self.code in (-number, 128 + number) for number in (signal.SIGKILL, signal.SIGTERM))

    def __str__(self) -> str:
        return f"exited with {self.code}" if self.ending is Ending.EXITED else self.ending.value


class SandboxLost(Outage):
    """Nobody can say that a sandbox has ended, so it may still be writing to its folders."""


class Sandbox(Protocol):
    def run(self, command: Command, listener: Listener) -> Exit:
        """Run a command to its end, and leave none of its processes alive.

        A missing program exits with 127. Raises `Outage` when the backend itself cannot work.
        """

    def serving(
        self, services: Mapping[str, Service], owner: str, listener: Listener
    ) -> AbstractContextManager["Sandbox"]:
        """Give a sandbox whose commands reach only these services, which last from its first command to the end."""


Deliveries = queue.Queue[Callable[[], None] | None]
"""Listener calls, queued by a backend's reader threads. `None` says that the command has ended."""


def supervise(deliveries: Deliveries, timeout: float, listener: Listener) -> Ending:
    """Make the queued listener calls until the command ends, times out or is asked to stop, and return which."""
    # The monotonic clock stands still while a laptop sleeps, so sleep does not count towards the timeout.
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


def is_a_tasks(owner: str) -> bool:
    """Say whether an owner is a task, and not a command such as `doctor`, whose key begins with a hyphen."""
    return "/-" not in owner
