"""The store as a SQLite file, and how to tell a damaged one from one that is only busy or out of room."""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError, OperationalError

from subsched_dagster.errors import full_disk
from subsched_dagster.store import schema
from subsched_dagster.store.errors import DamagedStore, StoreError, noticing_garble
from subsched_dagster.store.ledger import Ledger

_SIGNS = ("malformed", "not a database", "unsupported file format", "Could not decode", "no such table")
BUSY_SECONDS = 60
"""How long SQLite itself waits for another writer."""


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._patience = 0.0
        pool = {"poolclass": QueuePool, "pool_size": 32, "max_overflow": -1}  # so that no sensor waits for another
        self._engine = create_engine("sqlite://", creator=lambda: connect(path), **pool)
        weakref.finalize(self, self._engine.dispose)  # closes the file as the process exits, at the latest

    def __str__(self) -> str:
        return str(self.path)

    def patient(self, seconds: float) -> "Sqlite":
        """Return this database, waiting that long for a writer that holds it locked."""
        view = copy(self)
        view._patience = seconds
        return view

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Ledger]:
        self._refuse_absent()
        try:
            with noticing_garble(self), self._engine.begin() as connection:
                self._begin(connection, "BEGIN IMMEDIATE" if writing else "BEGIN")
                if writing:  # it may have been moved while this waited for its turn
                    self._refuse_absent()
                yield Ledger(connection)
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise explained(self.path, error.orig) from None

    @contextmanager
    def migrating(self, revision: str = "head") -> Iterator[Ledger]:
        """Open a transaction that begins with the migrations. The file is closed afterwards."""
        try:
            with closing(connect(self.path)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            with self.transaction(writing=True) as ledger:
                schema.migrate(ledger.connection, revision)
                yield ledger
            with closing(connect(self.path)) as connection:  # closing does this too, but keeps quiet about a full disk
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise explained(self.path, error) from None
        finally:
            self._engine.dispose()

    def create(self) -> None:
        draft = self.path.with_suffix(".draft")  # so that no kill leaves a store that looks damaged
        with Sqlite(blank(draft)).migrating():
            pass
        draft.replace(self.path)

    def check(self) -> None:
        if fault := fault_in(self.path):
            raise DamagedStore(self, fault)

    def copy_to(self, target: Path) -> None:
        """Copy the database into one file, which is consistent even while others write."""
        try:
            with closing(connect(self.path)) as reader, closing(connect(blank(target))) as writer:
                reader.backup(writer)
                writer.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.Error as error:
            failure = explained(self.path, error)
            discard(target)
            raise failure from None

    def _begin(self, connection: Connection, statement: str) -> None:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection.exec_driver_sql(statement)
                return
            except OperationalError as error:
                if "database is locked" not in str(error.orig) or time.monotonic() >= deadline:
                    raise

    def _refuse_absent(self) -> None:
        if fault := _absence(self.path):  # an open connection would go on writing to a deleted file
            raise DamagedStore(self, fault)


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing database. The file is never made."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)


def parts(path: Path) -> list[Path]:
    """Return a database's file, and those that SQLite keeps beside it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def discard(path: Path) -> None:
    for part in parts(path):
        part.unlink(missing_ok=True)


def blank(path: Path) -> Path:
    discard(path)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return path


def explained(path: Path, error: BaseException | None) -> StoreError:
    if _is_damage(error):
        return DamagedStore(path, str(error)[:200])
    # Without room for its index of the log, SQLite only says that there was an I/O error.
    return StoreError(f"cannot use the store at {path}: {full_disk(path.parent) or error}")


def fault_in(path: Path) -> str | None:
    """Read every page of a database, and return what is wrong with it, if anything."""
    if fault := _absence(path):
        return fault
    try:
        with closing(connect(path)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        if _is_damage(error):
            return str(error)[:200]
        raise explained(path, error) from None
    return None if verdict == "ok" else " ".join(verdict.split())


def _absence(path: Path) -> str | None:
    """Say whether the file is missing or empty. SQLite would take either for a new database, and discard its log."""
    try:
        return None if path.stat().st_size else "the file is empty"
    except FileNotFoundError:
        return "the file is missing"


def _is_damage(error: BaseException | None) -> bool:
    return any(sign in str(error) for sign in _SIGNS)
