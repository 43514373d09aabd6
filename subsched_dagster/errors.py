"""The errors that a person is meant to read. Anything else is a bug and keeps its traceback."""

import os

FORGE = "forge"
"""The forge, as the service of an outage."""
_LEAST_ROOM_BYTES = 64 << 10


class SubschedError(Exception):
    """An operation failed for a reason that the message names."""

    exit_code = 1


class InvalidInput(SubschedError):
    """The command, the settings or an input file is wrong, or work is refused before it starts."""

    exit_code = 2


class Outage(SubschedError):
    """A service that work needs cannot be used now. It delays tasks and is never their fault."""

    def __init__(self, service: str, reason: str, *, retry_after: float | None = None, lasting: bool = False) -> None:
        super().__init__(reason)
        self.service = service
        self.retry_after = retry_after
        # A lasting outage, such as a missing image or a revoked token, ends only when the operator acts.
        self.lasting = lasting


class Unpushable(SubschedError):
    """No task's work could be published. The remedy is the operator's, so the project pauses until then."""


class Killed(SubschedError):
    """Something outside killed a stage's command. That is no fault of the task or its agent."""


def is_disk_full(error: object) -> bool:
    """Return whether an error says that the disk is full, in the system's, git's or SQLite's words."""
    signs = ("No space left on device", "Disk quota exceeded", "Out of diskspace", "disk is full")
    return any(sign in str(error) for sign in signs)


def full_disk(folder: os.PathLike[str]) -> str | None:
    """Return a message if the folder's disk is full, and else None.

    A full disk cannot store that fact, so each reader measures it.
    """
    try:
        disk = os.statvfs(folder)
    except OSError:
        return None
    full = (disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_ROOM_BYTES) or (disk.f_files and not disk.f_favail)
    return f"the disk is full; make room on the one that holds {os.fspath(folder)}" if full else None


class Caution(SubschedError):
    """Worth knowing, but work can go on."""
