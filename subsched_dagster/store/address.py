"""Reads `SUBSCHED_DATABASE_URL` as people type it. No message here repeats it, as it may hold a password."""

from importlib.util import find_spec

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import DATABASE_VARIABLE

# Without these, a server that has dropped off the network would hold a command for a quarter of an hour.
_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}


def read_url(text: str) -> URL:
    expected = f"{DATABASE_VARIABLE}: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
    try:
        url = make_url(text.strip().strip("'\""))
    except (ArgumentError, ValueError):
        raise InvalidInput(f"{expected}, with special characters in the password percent-encoded") from None
    if url.get_backend_name().lower() not in ("postgresql", "postgres"):
        raise InvalidInput(f"{expected}; for SQLite, leave it unset")
    if text.count("@") > 1:
        raise InvalidInput(f"{expected}; write an @ in the user or password as %40")
    if not find_spec("dagster_postgres"):
        raise InvalidInput(f"{DATABASE_VARIABLE} needs the extra: pip install 'subsched-dagster[postgres]'")
    return url.set(drivername="postgresql+psycopg2", query={**_DEFAULTS, **url.query})


def shown(url: URL) -> str:
    host = url.host or url.query.get("host") or "the local socket"
    return f"PostgreSQL ({host}{f':{url.port}' if url.port else ''}/{url.database or ''})"
