"""Takes, lists and rotates the store's backups."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from subsched_dagster.home import Home
from subsched_dagster.store.damage import DamagedStore, StoreError, connect, explained, fault_in

KEPT = {"start": 3, "daily": 7, "migration": 3}
"""Each kind rotates by itself, so a night of restarts does not push out yesterday's backup."""
_STAMP = "%Y%m%dT%H%M%S.%fZ"


def stamp() -> str:
    return datetime.now(UTC).strftime(_STAMP)


def listed(home: Home, kind: str = "*") -> list[Path]:
    """The newest first."""
    return sorted(home.backups.glob(f"[0-9]*Z-{kind}.db"), reverse=True)


def daily_is_due(home: Home) -> bool:
    since = (datetime.now(UTC) - timedelta(days=1)).strftime(_STAMP)
    return not any(since < backup.name < stamp() for backup in listed(home, "daily"))


def take(home: Home, kind: str) -> Path:
    """The caller holds the store's lock or the daemon's. A damaged store never displaces a sound backup."""
    if fault := fault_in(home.store):
        raise DamagedStore(home.store, fault)
    draft, backup = home.backups / f"{kind}.draft", home.backups / f"{stamp()}-{kind}.db"
    try:
        home.backups.mkdir(mode=0o700, exist_ok=True)
        copy(home.store, draft)
        draft.replace(backup)
    except OSError as error:
        raise StoreError(f"cannot back the store up in {home.backups}: {error.strerror}") from None
    for old in [other for other in listed(home, kind) if other != backup][KEPT[kind] - 1 :]:
        old.unlink(missing_ok=True)
    return backup


def copy(source: Path, target: Path) -> None:
    """Consistent while others write, and complete in one file."""
    discard(target)
    os.close(os.open(target, os.O_CREAT | os.O_WRONLY, 0o600))
    try:
        with closing(connect(source)) as reader, closing(connect(target)) as writer:
            reader.backup(writer)
            writer.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.Error as error:
        failure = explained(source, error)
        discard(target)
        raise failure from None


def parts(path: Path) -> list[Path]:
    """A database and what SQLite keeps beside it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def discard(path: Path) -> None:
    for part in parts(path):
        part.unlink(missing_ok=True)
