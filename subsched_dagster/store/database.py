"""Opens the store, brings its schema up to date, and hands out transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError
from sqlalchemy import Engine, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from subsched_dagster.home import Home
from subsched_dagster.store import backups, mirror
from subsched_dagster.store.damage import DamagedStore, absence, connect, explained, fault_in
from subsched_dagster.store.damage import StoreError as StoreError
from subsched_dagster.store.ledger import Ledger

REVISION = "0001"
MIGRATIONS = Path(__file__).with_name("migrations")


class Store:
    def __init__(self, home: Home) -> None:
        self.path, self._home = home.store, home
        self._engine = _engine(self.path)
        if not self.path.exists() or self._revision() != REVISION:
            self._set_up()

    def read(self) -> AbstractContextManager[Ledger]:
        return _transaction(self._engine, self.path, "BEGIN")

    @contextmanager
    def write(self) -> Iterator[Ledger]:
        """Writers take turns, so what one has read stays true until it commits."""
        with _transaction(self._engine, self.path, "BEGIN IMMEDIATE") as ledger, mirror.following(self._home, ledger):
            yield ledger

    def check(self) -> None:
        """A damaged page otherwise shows only once something needs it."""
        if fault := fault_in(self.path):
            raise DamagedStore(self.path, fault)

    def _revision(self) -> str | None:
        with self.read() as ledger:
            return ledger.connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _set_up(self) -> None:
        with setting_up(self._home):
            if not self.path.exists() and not was_made(self._home):
                draft = self.path.with_suffix(".draft")  # so that no kill leaves a store that looks damaged
                backups.discard(draft)
                draft.touch(mode=0o600)
                with editing(draft):
                    pass
                draft.replace(self.path)
            elif (revision := self._revision()) != REVISION:
                if not revision:
                    raise DamagedStore(self.path, "it does not name its revision")
                _refuse_newer(self.path, revision)
                backups.take(self._home, "migration")
                with editing(self.path):
                    pass


def was_made(home: Home) -> bool:
    return any(part.exists() for part in backups.parts(home.store)) or bool(backups.listed(home)) or mirror.exists(home)


def setting_up(home: Home) -> FileLock:
    """Held to make, migrate or replace the store."""
    home.store.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(home.store.with_suffix(".lock"))


@contextmanager
def editing(path: Path) -> Iterator[Ledger]:
    """One transaction that begins with the migrations. Nothing is mirrored, and the file is closed afterwards."""
    # Alembic is slow to import, and most commands never need it.
    from alembic import command
    from alembic.config import Config

    config, engine = Config(), _engine(path)
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with closing(connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        with _transaction(engine, path, "BEGIN IMMEDIATE") as ledger:
            config.attributes["connection"] = ledger.connection
            command.upgrade(config, "head")
            yield ledger
        with closing(connect(path)) as connection:  # closing does this too, but keeps quiet about a full disk
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise explained(path, error) from None
    finally:
        engine.dispose()


def is_known(revision: str) -> bool:
    from alembic.script import ScriptDirectory

    return any(script.revision == revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions())


def _refuse_newer(path: Path, revision: str) -> None:
    if not is_known(revision):
        raise StoreError(f"a newer subsched wrote the store at {path}; upgrade this one")


def _engine(path: Path) -> Engine:
    return create_engine("sqlite://", creator=lambda: connect(path), poolclass=QueuePool)


@contextmanager
def _transaction(engine: Engine, path: Path, begin: str) -> Iterator[Ledger]:
    if fault := absence(path):  # an open connection would go on writing to a deleted file
        raise DamagedStore(path, fault)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield Ledger(connection)
    except IntegrityError:
        raise
    except DatabaseError as error:
        raise explained(path, error.orig) from None
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        raise DamagedStore(path, "a record is garbled") from None
