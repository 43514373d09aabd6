"""Moves a SQLite store to PostgreSQL."""

from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import func, select

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import DATABASE_VARIABLE, Home
from subsched_dagster.store import backups, binding, rows, tables
from subsched_dagster.store.database import Store, setting_up
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.store.postgres import Postgres


@dataclass(frozen=True)
class MovedStore:
    to: str
    counts: dict[str, int]
    """Of each table's rows."""
    former: Path | None


def sqlite_side(home: Home) -> Home:
    if not home.database_url:
        raise InvalidInput(f"set {DATABASE_VARIABLE} to the PostgreSQL database that is to take the store")
    if not home.store.exists():
        raise StoreError(f"there is no SQLite store at {home.store}; it has been moved already, or was never made")
    home.postgres_mark.unlink(missing_ok=True)  # left by a move that was cut off
    return replace(home, database_url=None)


def move(home: Home, store: Store) -> MovedStore:
    """Copy the store to PostgreSQL, compare the two, and only then set the file aside. It can be repeated."""
    assert home.database_url
    postgres = Postgres(home.database_url)
    store.check()
    with setting_up(home), store.database.transaction(writing=True) as source:
        if any(
            task.claim and task.claim.run_id and source.now < task.claim.expires_at for task in source.claimed_tasks()
        ):
            raise StoreError("a pass is still running; move the store once it has ended")
        whole, occupied = rows.digest(source.connection), postgres.exists()
        with postgres.transaction(writing=True) as target:
            if occupied and _count(target, "projects") and rows.digest(target.connection) != whole:
                raise StoreError(f"{postgres} has another store already; name an empty database")
            postgres.replace_with(source, target)
            if rows.digest(target.connection) != whole:
                raise StoreError(f"the copy in {postgres} differs from the store, so nothing was moved")
        binding.bind(home, postgres)
        counts = {name: _count(source, name) for name in ("projects", "tasks", "events")}
        return MovedStore(str(postgres), counts, backups.set_aside(home))


def _count(ledger: Ledger, table: str) -> int:
    return ledger.connection.execute(select(func.count()).select_from(tables.metadata.tables[table])).scalar_one()
