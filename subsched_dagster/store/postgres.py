"""The store as a schema in PostgreSQL. Its clock and its locks are the server's, so they hold across machines."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from functools import lru_cache
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import DATABASE_VARIABLE
from subsched_dagster.store import rows, schema, sqlite
from subsched_dagster.store.address import read_url, shown
from subsched_dagster.store.errors import DamagedStore, StoreError, Unreachable, noticing_garble
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.text import one_line

SCHEMA = "subsched"
LOCK_CLASS = 0x73756273
"""Tells our advisory locks from another program's."""

_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# The server drops a writer that has frozen or lost its network, which would otherwise hold up all the others.
_WRITE = f"""SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL lock_timeout = '60s';
    SELECT pg_advisory_xact_lock({LOCK_CLASS}, 1)"""
_UNDEFINED_TABLE = "42P01"


class Postgres:
    def __init__(self, url: str, patience: float = 0) -> None:
        """`patience` is how many seconds a transaction waits for a server that is away."""
        self.url, self._patience = read_url(url), patience

    def __str__(self) -> str:
        return shown(self.url)

    def exists(self) -> bool:
        with self.transaction(writing=False) as ledger:
            return _has_store(ledger.connection)

    def identity(self) -> str | None:
        """Return the store's id, which a dump keeps. None where there is no store."""
        with self.transaction(writing=False) as ledger:
            return _identity(ledger.connection)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Ledger]:
        begin = f"{_WRITE if writing else _READ}; SET LOCAL search_path = {SCHEMA}; SELECT clock_timestamp()"
        with self.explaining(), noticing_garble(self), self.connect() as connection, connection.begin():
            yield Ledger(connection, connection.exec_driver_sql(begin).scalar_one().astimezone(UTC))

    @contextmanager
    def migrating(self) -> Iterator[Ledger]:
        with self.transaction(writing=True) as ledger:
            _migrate(ledger.connection)
            yield ledger

    def create(self) -> None:
        with self.migrating():
            pass

    def check(self) -> None:
        if not self.exists():
            raise DamagedStore(self, f"its tables are missing, or {DATABASE_VARIABLE} names the wrong database")

    def copy_to(self, target: Path) -> None:
        """Copy the store into a SQLite file of the same revision."""
        with self.transaction(writing=False) as source:
            revision = schema.revision_of(source.connection) or "head"
            with sqlite.Sqlite(sqlite.blank(target)).migrating(revision) as copy:
                rows.copy(source.connection, copy.connection)

    def replace_with(self, source: Ledger, target: Ledger) -> str | None:
        """Fill the store from an up-to-date SQLite one, inside a writing transaction. Return the old schema."""
        former, identity = None, _identity(target.connection)
        if target.connection.exec_driver_sql(f"SELECT to_regnamespace('{SCHEMA}')").scalar():
            former = f"{SCHEMA}_replaced_{target.now:%Y%m%d_%H%M%S_%f}"
            target.connection.exec_driver_sql(f"ALTER SCHEMA {SCHEMA} RENAME TO {former}")
        _migrate(target.connection, identity)
        rows.copy(source.connection, target.connection)
        # Readers remember the last event that they saw, so no number may be used again.
        last = source.connection.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = 'events'").scalar()
        target.connection.exec_driver_sql("SELECT setval(pg_get_serial_sequence('events', 'id'), %s)", (last or 1,))
        return former

    def connect(self) -> Connection:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return _engine(self.url).connect()
            except DBAPIError as error:
                if time.monotonic() >= deadline:
                    raise self._unreachable(error, waited=True) from None
            except ArgumentError as error:
                raise InvalidInput(f"{DATABASE_VARIABLE}: {error}") from None
            time.sleep(1)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DBAPIError as error:
            if error.connection_invalidated:
                raise self._unreachable(error, waited=False) from None
            if getattr(error.orig, "pgcode", None) == _UNDEFINED_TABLE:
                raise DamagedStore(self, _cause(error)) from None
            raise StoreError(f"cannot use the store at {self}: {_cause(error)}") from None

    def _unreachable(self, error: DBAPIError, *, waited: bool) -> Unreachable:
        advice = f"Check the server, and {DATABASE_VARIABLE}"
        return Unreachable(f"cannot reach the store at {self}: {_cause(error)}. {advice}", waited=waited)


@lru_cache(maxsize=1)
def _engine(url: URL) -> Engine:
    """Return the process's one pool of connections. It has no limit, so that no sensor waits for another."""
    return create_engine(url, pool_size=4, max_overflow=-1, pool_pre_ping=True, client_encoding="utf8")


def _has_store(connection: Connection) -> bool:
    return connection.exec_driver_sql(f"SELECT to_regclass('{SCHEMA}.alembic_version')").scalar() is not None


def _identity(connection: Connection) -> str | None:
    return connection.exec_driver_sql(f"SELECT obj_description(to_regnamespace('{SCHEMA}'), 'pg_namespace')").scalar()


def _migrate(connection: Connection, identity: str | None = None) -> None:
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise StoreError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
    connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
    if not _identity(connection):
        connection.exec_driver_sql(f"COMMENT ON SCHEMA {SCHEMA} IS %s", (identity or uuid.uuid4().hex,))
    schema.migrate(connection)


def _cause(error: DBAPIError) -> str:
    return one_line(str(error.orig).partition("\n")[0], 300)
