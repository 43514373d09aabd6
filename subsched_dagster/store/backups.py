"""Takes, lists and rotates the store's backups. Each is a SQLite file, whichever database the store is in."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from subsched_dagster.home import Home
from subsched_dagster.store import sqlite
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.postgres import Postgres

KEPT = {"start": 3, "daily": 7, "migration": 3}
"""Each kind rotates by itself, so a night of restarts does not push out yesterday's backup."""
_STAMP = "%Y%m%dT%H%M%S.%fZ"


def stamp() -> str:
    return datetime.now(UTC).strftime(_STAMP)


def listed(home: Home, kind: str = "*") -> list[Path]:
    """Return the backups, the newest first."""
    return sorted(home.backups.glob(f"[0-9]*Z-{kind}.db"), reverse=True)


def daily_is_due(home: Home) -> bool:
    since = (datetime.now(UTC) - timedelta(days=1)).strftime(_STAMP)
    return not any(since < backup.name < stamp() for backup in listed(home, "daily"))


def take(home: Home, database: sqlite.Sqlite | Postgres, kind: str) -> Path:
    """Back the store up, unless it is damaged. The caller holds the store's lock or the daemon's."""
    database.check()
    draft, backup = home.backups / f"{kind}.draft", home.backups / f"{stamp()}-{kind}.db"
    try:
        home.backups.mkdir(mode=0o700, exist_ok=True)
        database.copy_to(draft)
        draft.replace(backup)
    except OSError as error:
        raise StoreError(f"cannot back the store up in {home.backups}: {error.strerror}") from None
    for old in [other for other in listed(home, kind) if other != backup][KEPT[kind] - 1 :]:
        old.unlink(missing_ok=True)
    return backup


def set_aside(home: Home) -> Path | None:
    """Move the SQLite store out of the way, if there is one, and return the folder that has it."""
    if not (former := [part for part in sqlite.parts(home.store) if part.exists()]):
        return None
    kept = home.store.with_name(f"replaced-{stamp()}")
    kept.mkdir(mode=0o700)
    for part in former:  # the log too, which SQLite would apply to a new file
        part.replace(kept / part.name)
    return kept
