"""Makes a backup fit to be the store again, and puts it in the store's place."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import delete, insert

from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.store import backups, binding, forgetting, mirror, schema, tables
from subsched_dagster.store.errors import DamagedStore, StoreError
from subsched_dagster.store.ledger import Ledger, task_columns
from subsched_dagster.store.postgres import Postgres
from subsched_dagster.store.sqlite import Sqlite, connect, fault_in


@dataclass(frozen=True)
class Draft:
    path: Path
    tasks: int
    caught_up: int
    """The tasks that have moved on since the backup."""
    contained: bool
    """Some were being worked on in containers."""


@contextmanager
def drafting(home: Home, backup: Path) -> Iterator[Draft]:
    """Make a copy of a backup fit to be the store. Neither the backup nor the store changes."""
    with tempfile.TemporaryDirectory(dir=home.store.parent, prefix="restoring-") as folder:
        path = Path(folder, home.store.name)
        try:
            _check(backup)
            Sqlite(backup).copy_to(path)
            with Sqlite(path).migrating() as ledger:
                draft = _refresh(home, ledger, path, backup)
        except (DamagedStore, ValidationError, sqlite3.Error):
            raise StoreError(f"{backup} cannot be restored: it is damaged, or not a subsched store") from None
        yield draft


def install(home: Home, draft: Draft) -> str | None:
    """Put the draft in the store's place, and return where the former store is, if there was one."""
    if not home.database_url:
        folder = backups.set_aside(home)
        draft.path.replace(home.store)
        home.postgres_mark.unlink(missing_ok=True)
        return str(folder) if folder else None
    binding.refuse_another_store(home, postgres := Postgres(home.database_url))
    with Sqlite(draft.path).transaction(writing=False) as source, postgres.transaction(writing=True) as target:
        former = postgres.replace_with(source, target)
    binding.bind(home, postgres)
    folder = backups.set_aside(home)
    return str(folder) if folder else former and f"the schema {former}"


def _check(backup: Path) -> None:
    if fault := fault_in(backup):
        raise StoreError(f"{backup} cannot be restored: {fault}")
    with closing(connect(backup)) as connection:
        (revision,) = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    if not schema.is_known(revision):
        raise StoreError(f"a newer subsched wrote {backup}; upgrade this one")


def _refresh(home: Home, ledger: Ledger, path: Path, backup: Path) -> Draft:
    # A grant may have been revoked since, and a memo is only a cache.
    for table in (tables.grants, tables.memos):
        ledger.connection.execute(delete(table))
    # Sensors remember the last event that they saw, so no later event may get a number that has been used.
    ledger.connection.exec_driver_sql(
        "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'events'", (int(ledger.now.timestamp() * 1000),)
    )
    forgetting.repeat(home, ledger)
    caught_up, claimed = _catch_up(home, ledger), ledger.claimed_tasks()
    for task in claimed:
        ledger.save(task.but(claim=None))
    for state in ledger.projects():
        ledger.put_project(state.without_outages(lambda _: True))
        ledger.record(state.name, "restored", f"the store was restored from {backup.name}")
    tasks = sum(len(ledger.tasks(state.name)) for state in ledger.projects())
    return Draft(path, tasks, caught_up, any(task.claim and task.claim.contained for task in claimed))


def _catch_up(home: Home, ledger: Ledger) -> int:
    projects, count = {state.name for state in ledger.projects()}, 0
    for state, tasks in mirror.read(home):
        if state.name not in projects:
            ledger.put_project(state)
        stored = ledger.tasks(state.name)
        for task in tasks:
            if task.key not in stored or task.version > stored[task.key].version:
                _overwrite(ledger, task)
                count += 1
    return count


def _overwrite(ledger: Ledger, task: Task) -> None:
    identity = {"project": task.project, "key": task.key}
    ledger.connection.execute(delete(tables.tasks).filter_by(**identity))
    ledger.connection.execute(insert(tables.tasks), identity | task_columns(task))
