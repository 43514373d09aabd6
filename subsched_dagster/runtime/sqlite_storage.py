"""Dagster's SQLite storage of runs and their events, made cheap to open and to query.

Dagster's own classes read all its migration scripts whenever they are opened, which a worker and each tick do. They
also make an engine for each query, and so compile each statement anew.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DatabaseError

from subsched_dagster.runtime.backfills import FollowsTasks
from subsched_dagster.runtime.begun import OnlyBegun
from subsched_dagster.runtime.internals import ConfigurableClassData, SqliteEventLogStorage, SqliteRunStorage

_BUSY_SECONDS = 30


class RunStorage(FollowsTasks, SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]) -> Self:
        url = f"sqlite:///{config_value['base_dir']}/runs.db"
        return cls(url, inst_data) if has_tables(url) else cls.from_local(config_value["base_dir"], inst_data)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with _engine(self._conn_string).begin() as connection:
            yield connection


class EventLogStorage(OnlyBegun, SqliteEventLogStorage):
    """Keeps a database for each run, and one more that indexes them all. Dagster calls each a shard."""

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]) -> Self:
        return cls(config_value["base_dir"], inst_data)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        url = self.conn_string_for_shard(shard)
        with self._db_lock:
            if shard not in self._initialized_dbs and not has_tables(url):
                self._initdb(_engine(url))
            self._initialized_dbs.add(shard)
            with _engine(url).begin() as connection:
                yield connection


def has_tables(url: str) -> bool:
    """Say whether Dagster has finished creating this database. Its last step is to record the schema's version."""
    try:
        with _engine(url).connect() as connection:
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").first() is not None
    except DatabaseError:
        return False


@lru_cache(maxsize=16)
def _engine(url: str) -> Engine:
    # It keeps no connection, because the supervisor may replace damaged files under a UI that goes on running.
    return create_engine(url, poolclass=NullPool, connect_args={"timeout": _BUSY_SECONDS})
