"""Copies and compares whole stores, across the two databases."""

import hashlib
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, MetaData, Table, insert, select

from subsched_dagster.store.tables import storable

_BATCH = 2000


def copy(source: Connection, target: Connection) -> None:
    """Copy every row into an empty store of the same revision."""
    for table in _tables(target):
        for batch in _batches(source, table):
            target.execute(insert(table), batch)


def digest(connection: Connection) -> str:
    found = hashlib.sha256()
    for table in _tables(connection):
        for batch in _batches(connection, table):
            found.update(repr((table.name, batch)).encode())
    return found.hexdigest()


def _tables(connection: Connection) -> list[Table]:
    """Return the tables as they are found, since a backup may be of an earlier revision."""
    found = MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _batches(connection: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
    for batch in connection.execute(query).mappings().partitions():
        yield [{str(name): storable(value) for name, value in row.items()} for row in batch]
