"""Projects, tasks, grants, capacities, events and memos."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def _data() -> Column[str]:
    return Column("data", Text, nullable=False)


def _project(*, primary_key: bool = False) -> Column[str]:
    return Column("project", Text, ForeignKey("projects.name"), nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.create_table(
        "projects", Column("name", Text, primary_key=True), Column("root", Text, nullable=False, unique=True), _data()
    )
    op.create_table(
        "tasks",
        _project(primary_key=True),
        Column("key", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("claimed", Boolean, nullable=False, index=True),
        _data(),
    )
    op.create_table("grants", Column("id", Text, primary_key=True), _project(), _data())
    op.create_table("capacities", Column("agent", Text, primary_key=True), _data())
    op.create_table("memos", Column("name", Text, primary_key=True), _data())
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        _project(),
        Column("key", Text),
        Column("kind", Text, nullable=False),
        Column("at", Text, nullable=False),
        Column("message", Text, nullable=False),
        _data(),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_project_id", "events", ["project", "id"])
