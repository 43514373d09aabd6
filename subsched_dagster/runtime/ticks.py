"""Dagster's SQLite storage of ticks, at a fraction of the cost."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, cast

from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._serdes import ConfigurableClassData
from sqlalchemy import Connection, Engine, create_engine


class TickStorage(SqliteScheduleStorage):
    """Its parent makes an engine for each query, and so connects and compiles anew, dozens of times a tick."""

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]) -> Self:
        return cast("Self", cls.from_local(inst_data=inst_data, **config_value))

    @cached_property
    def _engine(self) -> Engine:
        return create_engine(self._conn_string, pool_size=8, max_overflow=-1)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            yield connection
