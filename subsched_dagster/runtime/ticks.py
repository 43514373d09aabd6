"""Dagster's storage of sensors' and schedules' ticks, made cheap to query."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Self, cast

from sqlalchemy import Connection, Engine, create_engine

from subsched_dagster.runtime.internals import ConfigurableClassData, SqliteScheduleStorage, SqlScheduleStorage
from subsched_dagster.runtime.sqlite_storage import has_tables


class KnownSchema(SqlScheduleStorage):
    """Remembers which migrations have run. Its parent lists the tables several times a tick to find that out."""

    def has_instigators_table(self) -> bool:
        return self._is_there("instigators", super().has_instigators_table)

    def _has_instigators_table(self, conn: Connection) -> bool:
        return self._is_there("instigators", partial(super()._has_instigators_table, conn))

    def has_built_index(self, migration_name: str) -> bool:
        return self._is_there(migration_name, partial(super().has_built_index, migration_name))

    @cached_property
    def _seen(self) -> set[str]:
        return set()

    def _is_there(self, name: str, look: Callable[[], bool]) -> bool:
        if name not in self._seen and look():
            self._seen.add(name)
        return name in self._seen


class TickStorage(KnownSchema, SqliteScheduleStorage):
    """Keeps its SQLite connections. Its parent connects and compiles anew for each of a tick's dozens of queries."""

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]) -> Self:
        url = f"sqlite:///{config_value['base_dir']}/schedules.db"
        return (
            cls(url, inst_data)
            if has_tables(url)
            else cast("Self", cls.from_local(inst_data=inst_data, **config_value))
        )

    @cached_property
    def _engine(self) -> Engine:
        return create_engine(self._conn_string, pool_size=8, max_overflow=-1)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            yield connection
