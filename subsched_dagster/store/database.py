"""Opens the store, brings its schema up to date, and hands out transactions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property

from filelock import FileLock

from subsched_dagster import locks
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store import backups, binding, mirror, schema, sqlite
from subsched_dagster.store.errors import DamagedStore, StoreError
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.store.postgres import Postgres
from subsched_dagster.store.sqlite import Sqlite


class Store:
    def __init__(self, home: Home, patience: float = 0) -> None:
        self._home, self.database = home, database_of(home, patience)
        binding.refuse_another_kind(home)
        if isinstance(self.database, Postgres):
            binding.refuse_another_store(home, self.database)
        if not self.database.exists() or self._revision() != schema.REVISION:
            self._set_up()
        if isinstance(self.database, Postgres) and not home.postgres_mark.exists():
            binding.bind(home, self.database)

    @property
    def shared(self) -> bool:
        """Whether other machines may use it, so that nothing on this one can vouch for a claim."""
        return isinstance(self.database, Postgres)

    def is_at_home(self, checkout: Checkout) -> bool:
        """Whether this home has the project's commits and workspaces. No other home may run its passes."""
        return not self.shared or checkout.home_id == self._home_id

    def check_home(self, checkout: Checkout) -> None:
        if not self.is_at_home(checkout):
            raise InvalidInput(
                f"another home has the commits and workspaces of {checkout.name}; use that SUBSCHED_HOME, "
                f"or start afresh here with `subsched projects forget {checkout.name}`"
            )

    def patient(self, seconds: float, while_locked: float = 0) -> "Store":
        """Return this store, waiting `seconds` for an absent server, and `while_locked` for a locked SQLite file."""
        view, database = copy(self), self.database
        view.database = (
            database.patient(while_locked) if isinstance(database, Sqlite) else database_of(self._home, seconds)
        )
        return view

    @contextmanager
    def read(self) -> Iterator[Ledger]:
        with self.database.transaction(writing=False) as ledger:
            ledger.folder = self._home.path
            yield ledger

    @contextmanager
    def write(self) -> Iterator[Ledger]:
        """Open a writing transaction. Writers take turns, so what one has read stays true until it commits."""
        with self.database.transaction(writing=True) as ledger, mirror.following(self._home, ledger):
            ledger.folder = self._home.path
            yield ledger

    def check(self) -> None:
        """Look for damage, which otherwise shows only once something needs the damaged part."""
        self.database.check()

    @cached_property
    def _home_id(self) -> str:
        return binding.home_id(self._home)

    def _revision(self) -> str | None:
        with self.read() as ledger:
            return schema.revision_of(ledger.connection)

    def _set_up(self) -> None:
        with setting_up(self._home):
            if not self.database.exists():
                if was_made(self._home):
                    self.database.check()
                self.database.create()
            elif (revision := self._revision()) != schema.REVISION:
                if not revision:
                    raise DamagedStore(self.database, "it does not name its revision")
                if not schema.is_known(revision):
                    raise StoreError(f"a newer subsched wrote the store at {self.database}; upgrade this one")
                _refuse_while_older_runs(self._home)
                backups.take(self._home, self.database, "migration")
                with self.database.migrating():
                    pass


def _refuse_while_older_runs(home: Home) -> None:
    """Refuse to convert the store under the daemon or the workers of an earlier version, which could not go on."""
    holder = home.daemon_lock.read_text().strip() if home.daemon_lock.exists() else None
    if holder not in (None, str(os.getpid())) and locks.is_held(home.daemon_lock):  # `move-store` holds it itself
        raise StoreError(
            "an earlier subsched is still running, so its store cannot be converted; stop its `run`, `up` or `serve`, "
            f"or end its daemon with `kill {holder}`, and run this again"
        )
    if any(map(locks.is_held, home.daemon.glob("workers/*.lock"))):
        raise StoreError("a pass of an earlier subsched is still running; run this again once it has ended")


def database_of(home: Home, patience: float = 0) -> Sqlite | Postgres:
    return Postgres(home.database_url, patience) if home.database_url else Sqlite(home.store)


def was_made(home: Home) -> bool:
    files = [*sqlite.parts(home.store), home.postgres_mark, *backups.listed(home)]
    return any(file.exists() for file in files) or mirror.exists(home)


def setting_up(home: Home) -> FileLock:
    """Return the lock that is held to make, migrate or replace the store."""
    home.store.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(home.store.with_suffix(".lock"))
