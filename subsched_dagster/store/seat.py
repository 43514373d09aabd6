"""The one daemon's seat in a database that several machines can reach. It is free once its holder's connection ends."""

from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from subsched_dagster.store.database import Store
from subsched_dagster.store.postgres import LOCK_CLASS, Postgres

_TAKE = f"SELECT pg_try_advisory_lock({LOCK_CLASS}, 2)"
_IS_TAKEN = f"""SELECT count(*) > 0 FROM pg_locks JOIN pg_database ON database = pg_database.oid
    WHERE datname = current_database() AND locktype = 'advisory'
    AND (classid, objid, objsubid) = ({LOCK_CLASS}, 2, 2)"""
# So that the server notices a machine that has lost its power. While a reply is on its way, only the last counts.
_PROBES = """SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SET tcp_user_timeout = '40s'"""


class Seat:
    """The right to be the store's one daemon. With SQLite it is never contested, as the home's own lock has decided."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._connection: Connection | None = None

    def hold(self) -> bool:
        """Take the seat, keep it, or take it again after the server's restart. False if another daemon has it."""
        if not isinstance(database := self._store.database, Postgres):
            return True
        if self._connection:
            with suppress(DBAPIError):
                self._connection.exec_driver_sql("SELECT 1")
                return True
            self.close()
        with database.explaining():
            connection = database.connect().execution_options(isolation_level="AUTOCOMMIT")
            if connection.exec_driver_sql(f"{_PROBES}; {_TAKE}").scalar():
                self._connection = connection
            else:
                connection.close()
        return self._connection is not None

    def is_taken(self) -> bool:
        if not self._store.shared:
            return False
        with self._store.read() as ledger:
            return bool(ledger.connection.exec_driver_sql(_IS_TAKEN).scalar())

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()  # back in the pool, it would keep the lock
            self._connection.close()
            self._connection = None
