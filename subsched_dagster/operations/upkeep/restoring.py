"""Brings a backup of the store back, or moves the store to PostgreSQL, once nothing else uses the home."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from subsched_dagster import locks
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.workers import workers
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.store import moving, restoring
from subsched_dagster.store.database import Store, database_of, setting_up
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.restoring import Draft

_IN_USE = "a daemon is using the store; stop `subsched run`, `up` or `dagster dev`, and `subsched allow --revoke`"


def restore(home: Home, backup: Path, *, dry: bool) -> tuple[Draft, str | None]:
    """Replace the store with a backup. Return what the backup holds, and where the former store is kept."""
    if not backup.is_file():
        raise SubschedError(f"there is no file {backup}; `subsched restore-state` lists the backups")
    if backup.suffix == ".json":
        raise SubschedError(
            f"{backup} is no backup of the store; agent-scheduler's is imported from .ai/scheduler.json"
        )
    with _alone(home), setting_up(home), restoring.drafting(home, backup) as draft:
        if dry:
            return draft, None
        _end_passes(home, contained=draft.contained)
        return draft, restoring.install(home, draft)


def move_to_postgres(home: Home) -> moving.MovedStore:
    before = moving.sqlite_side(home)
    with _alone(before):
        return moving.move(home, Store(before))


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    """Hold the home's locks, or refuse if a daemon is using the store."""
    with ExitStack() as stack:
        try:
            for lock in (home.daemon_lock, home.users_lock):
                stack.enter_context(locks.holding(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            # A damaged store may refuse to revoke the grant that keeps the daemon up.
            process = f", or end process {lock.read_text().strip()}" if lock == home.daemon_lock else ""
            raise SubschedError(_IN_USE + process) from None
        home.daemon_lock.write_text(str(os.getpid()))
        with suppress(StoreError):  # no daemon can work with a store that cannot be read
            if database_of(home).exists() and Daemon(home, Store(home)).foreign:
                raise SubschedError(_IN_USE)
        yield


def _end_passes(home: Home, *, contained: bool) -> None:
    """End the workers and sandboxes that have outlived their daemon. Their work stays in the workspaces."""
    for worker in workers(home):
        worker.remove()
    if contained:
        reap(home, None)
