"""Makes a backup fit to be the store again, and puts it in the store's place."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import delete, insert

from subsched_dagster.core.task import Task
from subsched_dagster.home import Home
from subsched_dagster.store import backups, mirror, tables
from subsched_dagster.store.damage import DamagedStore, StoreError, connect, fault_in
from subsched_dagster.store.database import editing, is_known
from subsched_dagster.store.ledger import Ledger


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
    """Works on a copy, so neither the backup nor the store changes."""
    with tempfile.TemporaryDirectory(dir=home.store.parent, prefix="restoring-") as folder:
        path = Path(folder, home.store.name)
        try:
            _check(backup)
            backups.copy(backup, path)
            with editing(path) as ledger:
                draft = _refresh(home, ledger, path, backup)
        except (DamagedStore, ValidationError, sqlite3.Error):
            raise StoreError(f"{backup} cannot be restored: it is damaged, or not a subsched store") from None
        yield draft


def install(home: Home, draft: Draft) -> Path | None:
    """Returns the folder that has the former store, if there was one."""
    kept = None
    if former := [part for part in backups.parts(home.store) if part.exists()]:
        kept = home.store.with_name(f"replaced-{backups.stamp()}")
        kept.mkdir(mode=0o700)
        for part in former:  # the log too, which SQLite would apply to the new file
            part.replace(kept / part.name)
    os.replace(draft.path, home.store)
    return kept


def _check(backup: Path) -> None:
    if fault := fault_in(backup):
        raise StoreError(f"{backup} cannot be restored: {fault}")
    with closing(connect(backup)) as connection:
        (revision,) = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    if not is_known(revision):
        raise StoreError(f"a newer subsched wrote {backup}; upgrade this one")


def _refresh(home: Home, ledger: Ledger, path: Path, backup: Path) -> Draft:
    # A grant may have been revoked since, and a memo is only a cache.
    for table in (tables.grants, tables.memos):
        ledger.connection.execute(delete(table))
    # Sensors remember the last event that they saw, so no later event may get a number that has been used.
    ledger.connection.exec_driver_sql(
        "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'events'", (int(ledger.now.timestamp() * 1000),)
    )
    caught_up, claimed = _catch_up(home, ledger), ledger.claimed_tasks()
    for task in claimed:
        ledger.save(task.but(claim=None))
    for state in ledger.projects():
        ledger.put_project(state.forgetting(lambda _: True))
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
    values = {"version": task.version, "claimed": task.claim is not None, "data": task.model_dump_json()}
    ledger.connection.execute(delete(tables.tasks).filter_by(**identity))
    ledger.connection.execute(insert(tables.tasks), identity | values)
