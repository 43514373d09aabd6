"""Dagster's PostgreSQL storage, with its connections kept. Its own classes connect and log in anew for each query."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self

from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage
from sqlalchemy import Engine, create_engine

from subsched_dagster.runtime.backfills import FollowsTasks
from subsched_dagster.runtime.begun import OnlyBegun
from subsched_dagster.runtime.internals import ConfigurableClassData
from subsched_dagster.runtime.ticks import KnownSchema


class _Pooled:
    _engine: Engine

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        options: Mapping[str, Any] = {"postgres_url": config_value["postgres_url"], "inst_data": inst_data}
        storage = cls(**options)
        storage._engine = _pool(options["postgres_url"])
        return storage


class RunStorage(FollowsTasks, _Pooled, PostgresRunStorage):
    pass


class EventLogStorage(OnlyBegun, _Pooled, PostgresEventLogStorage):
    pass


class ScheduleStorage(_Pooled, KnownSchema, PostgresScheduleStorage):
    pass


@cache
def _pool(url: str) -> Engine:
    """Return the process's one engine, so that a worker keeps a single connection for all three storages."""
    return create_engine(url, isolation_level="AUTOCOMMIT", pool_size=8, max_overflow=-1, pool_pre_ping=True)
