"""Opens the store, brings its schema up to date, and hands out transactions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, create_engine, inspect
from sqlalchemy.exc import DatabaseError, IntegrityError

from subsched_dagster.errors import SubschedError
from subsched_dagster.store.ledger import Ledger

REVISION = "0001"


class StoreError(SubschedError):
    pass


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(mode=0o700, exist_ok=True)
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None})
        if self._revision() != REVISION:
            self._migrate()

    def read(self) -> AbstractContextManager[Ledger]:
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Ledger]:
        """Writers take turns, so what one has read stays true until it commits."""
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Ledger]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield Ledger(connection)
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise StoreError(f"cannot use the store at {self.path}: {error.orig}") from None

    def _revision(self) -> str | None:
        with self.read() as ledger:
            if not inspect(ledger.connection).has_table("alembic_version"):
                return None
            return ledger.connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        # Alembic is slow to import, and most commands never need it.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with FileLock(self.path.with_suffix(".lock")):
            with self._transaction("PRAGMA journal_mode=WAL"):
                pass
            with self.write() as ledger:
                config.attributes["connection"] = ledger.connection
                try:
                    command.upgrade(config, "head")
                except CommandError:
                    raise StoreError(f"a newer subsched wrote the store at {self.path}; upgrade this one") from None
