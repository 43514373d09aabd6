"""File locks as signs of life. Unlike a process id, a lock ends with its holder and is never reused."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def holding(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[IO[str]]:
    """Lock the file during the block, and create it if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, mode)
        yield file


def is_held(path: Path, probe: int = fcntl.LOCK_SH) -> bool:
    """Say whether a process has locked the file.

    The default probe sees only an exclusive holder, so two probes never take each other for one.
    """
    try:
        with holding(path, probe | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
