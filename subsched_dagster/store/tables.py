"""The tables. `data` is a record's JSON; the other columns exist to be looked up."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    TypeDecorator,
    types,
)


def storable(value: Any) -> Any:
    """Replace each NUL, which an agent can print and PostgreSQL's text cannot hold."""
    return value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else value


class Text(TypeDecorator[str]):
    """Text that sorts alike in both databases, whatever the server's locale."""

    impl = types.Text().with_variant(types.Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> Any:
        return storable(value)


metadata = MetaData()

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    Column("root", Text, nullable=False, unique=True),
    Column("data", Text, nullable=False),
)
tasks = Table(
    "tasks",
    metadata,
    Column("project", Text, ForeignKey("projects.name"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("has_claim", Boolean, nullable=False, index=True),
    Column("data", Text, nullable=False),
    Column("settled_at", Text),  # see `scheduling.horizon`
    Index("ix_tasks_settled", "project", "settled_at", "key"),
)
grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, ForeignKey("projects.name"), nullable=False),
    Column("data", Text, nullable=False),
)
capacities = Table(
    "capacities",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
events = Table(
    "events",
    metadata,
    Column("id", Integer().with_variant(BigInteger, "postgresql"), primary_key=True),
    Column("project", Text, ForeignKey("projects.name"), nullable=False),
    Column("key", Text),
    Column("kind", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("ix_events_project_id", "project", "id"),
    sqlite_autoincrement=True,
)
# Disposable, such as HTTP replies with their ETags. A project's own are named `PROJECT/...`.
memos = Table(
    "memos",
    metadata,
    Column("name", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
