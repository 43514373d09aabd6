"""Ties a home to one store. A shell with another URL, or with none, would otherwise start a second queue."""

import uuid

from filelock import FileLock

from subsched_dagster.home import DATABASE_VARIABLE, Home
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.postgres import Postgres


def bind(home: Home, postgres: Postgres) -> None:
    home.postgres_mark.parent.mkdir(mode=0o700, exist_ok=True)
    draft = home.postgres_mark.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_text(f"{postgres.identity()}\n{postgres}", encoding="utf-8")
    draft.replace(home.postgres_mark)


def refuse_another_kind(home: Home) -> None:
    if home.database_url and home.store.exists():
        raise StoreError(
            f"{DATABASE_VARIABLE} is set, but this home's store is {home.store}; "
            "`subsched move-store` moves it to PostgreSQL"
        )
    if not home.database_url and (bound := _bound(home)):
        raise StoreError(f"this home's store is in {bound[1]}; set {DATABASE_VARIABLE}")


def refuse_another_store(home: Home, postgres: Postgres) -> None:
    """Refuse a PostgreSQL store that is not this home's. Its identity tells, as one server has several addresses."""
    if (bound := _bound(home)) and postgres.identity() not in (None, bound[0]):
        raise StoreError(f"{postgres} has another store; this home's is in {bound[1]}, so check {DATABASE_VARIABLE}")


def home_id(home: Home) -> str:
    """Return the id that tells this home from others on the same store, even at the same path on another machine."""
    file = home.store.with_name("home-id")
    with FileLock(home.lock("home-id")):
        if not file.exists() or not file.read_text():
            file.write_text(uuid.uuid4().hex)
        return file.read_text()


def _bound(home: Home) -> list[str] | None:
    return home.postgres_mark.read_text(encoding="utf-8").split("\n", 1) if home.postgres_mark.exists() else None
