"""How a worker's container reaches the PostgreSQL server that the daemon uses."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from subsched_dagster.home import Home
from subsched_dagster.runtime import storage
from subsched_dagster.store.postgres import Postgres

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


@dataclass(frozen=True)
class Route:
    """The variables, the host and the mounted files with which a container connects."""

    variables: dict[str, str] = field(default_factory=dict, repr=False)
    host: str | None = None
    """None if the container needs no network to connect."""
    paths: tuple[Path, ...] = ()


def route(home: Home) -> Route:
    if not home.database_url:
        return Route()
    postgres = Postgres(home.database_url)
    # From a live connection, because the container has no .pgpass, PG variables or user name to fill the URL's gaps.
    with postgres.connect() as connection:
        assert connection.connection.dbapi_connection
        used = connection.connection.dbapi_connection.info
        parameters = {name: value for name, value in used.dsn_parameters.items() if name in ("sslmode", *_FILES)}
        query = {name: value for name, value in postgres.url.query.items() if name != "service"}
        query |= parameters | {"host": used.host, "port": str(used.port)}
        url = postgres.url.create(
            postgres.url.drivername, used.user, used.password or None, None, None, used.dbname, query
        )
    inside = replace(home, database_url=url.render_as_string(hide_password=False))
    files = [Path(parameters[name]) for name in _FILES if name in parameters]
    host = str(query["host"])
    if host.startswith("/"):  # a socket's folder
        return Route(inside.variables | storage.variables(inside), None, (Path(host),))
    return Route(inside.variables | storage.variables(inside), host, tuple(files))
