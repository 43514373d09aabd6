"""The tables. `data` is a record's JSON; the other columns exist to be looked up."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, MetaData, Table, Text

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
    Column("claimed", Boolean, nullable=False, index=True),
    Column("data", Text, nullable=False),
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
    Column("id", Integer, primary_key=True),
    Column("project", Text, ForeignKey("projects.name"), nullable=False),
    Column("key", Text),
    Column("kind", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("data", Text, nullable=False),
    Index("ix_events_project_id", "project", "id"),
    sqlite_autoincrement=True,
)
# Disposable: HTTP replies with their ETags, and when a daemon last ticked.
memos = Table(
    "memos",
    metadata,
    Column("name", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
