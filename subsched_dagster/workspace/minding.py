"""Looks after the workspace in which a sandbox runs a command: its link to the shared history, and its size."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from subsched_dagster.config.isolation import in_bytes
from subsched_dagster.config.verification import Service
from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox.base import Command, Ending, Exit, Listener, Sandbox
from subsched_dagster.workspace.shared import Shared

LEAST_PAUSE_SECONDS = 1
PAUSE_FACTOR = 20
"""The pause between two measurements is this many times as long as one takes."""


class TooLarge(SubschedError):
    """A workspace and its cache have passed `execution.max_workspace_size`."""


@dataclass(frozen=True)
class MindedSandbox:
    """A sandbox that ends a command, and raises `TooLarge`, when its folders pass `max_size`."""

    sandbox: Sandbox
    shared: Shared
    max_size: str

    @contextmanager
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> Iterator[Sandbox]:
        with self.sandbox.serving(services, owner, listener) as beside:
            yield replace(self, sandbox=beside)

    def run(self, command: Command, listener: Listener) -> Exit:
        self.shared.relink(command.workspace)
        if command.cache is None:  # subsched's own git commands, which must be able to save the work
            return self.sandbox.run(command, listener)
        folders, over, passed = (command.workspace, command.cache), threading.Event(), threading.Event()
        limit = in_bytes(self.max_size)

        def measure() -> None:
            pause: float = LEAST_PAUSE_SECONDS
            while not (passed.is_set() or over.wait(pause)):
                started = time.monotonic()
                if _exceed(folders, limit):
                    passed.set()
                pause = max(LEAST_PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - started))

        threading.Thread(target=measure, daemon=True).start()
        try:
            stopping = replace(listener, should_stop=lambda: listener.should_stop() or passed.is_set())
            ended = self.sandbox.run(command, stopping)
        finally:
            over.set()
        # A command that has ended by itself may have cleaned up, or have written it all since the last look.
        if passed.is_set() if ended.ending is Ending.STOPPED else _exceed(folders, limit):
            raise TooLarge(
                f"its workspace and cache grew past execution.max_workspace_size ({self.max_size}); raise that, "
                f"or delete what is not needed in {command.workspace} and {command.cache}"
            )
        return ended


def _exceed(folders: Sequence[Path], limit: int) -> bool:
    """Return whether the folders take more than `limit` bytes of disk. No link is followed, and a file counts once."""
    pending, linked, total = [str(folder) for folder in folders], set(), 0
    while pending and total <= limit:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):  # the command is still at work
                    status = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif status.st_nlink > 1:
                        if status.st_ino in linked:
                            continue
                        linked.add(status.st_ino)
                    total += status.st_blocks * 512
    return total > limit
