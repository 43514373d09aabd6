"""Tells a damaged SQLite file from one that is only busy or out of room."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from subsched_dagster.errors import SubschedError

_SIGNS = ("malformed", "not a database", "unsupported file format", "Could not decode", "no such table")
_NO_ROOM_BYTES = 64 << 10


class StoreError(SubschedError):
    pass


class DamagedStore(StoreError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"cannot use the store at {path}: {fault}. It is left as it is. "
            "`subsched restore-state` lists the backups, and `subsched restore-state FILE` brings one back"
        )


def explained(path: Path, error: BaseException | None) -> StoreError:
    if _is_damage(error):
        return DamagedStore(path, str(error)[:200])
    # Without room for its index of the log, SQLite only says that there was an I/O error.
    full = path.parent.exists() and shutil.disk_usage(path.parent).free < _NO_ROOM_BYTES
    return StoreError(f"cannot use the store at {path}: {'the disk is full' if full else error}")


def connect(path: Path, options: str = "mode=rw") -> sqlite3.Connection:
    """Never makes the file."""
    uri = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None, check_same_thread=False)


def absence(path: Path) -> str | None:
    """SQLite would take either for a new database, and discard the log beside it."""
    try:
        return None if path.stat().st_size else "the file is empty"
    except FileNotFoundError:
        return "the file is missing"


def fault_in(path: Path) -> str | None:
    """Reads every page."""
    if fault := absence(path):
        return fault
    try:
        with closing(connect(path)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        if _is_damage(error):
            return str(error)[:200]
        raise explained(path, error) from None
    return None if verdict == "ok" else " ".join(verdict.split())


def _is_damage(error: BaseException | None) -> bool:
    return any(sign in str(error) for sign in _SIGNS)
