"""Projects, tasks, grants, capacities, events and memos."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None

TEXT = Text().with_variant(Text(collation="C"), "postgresql")


def _data() -> Column[str]:
    return Column("data", TEXT, nullable=False)


def _project(*, primary_key: bool = False) -> Column[str]:
    return Column("project", TEXT, ForeignKey("projects.name"), nullable=False, primary_key=primary_key)


def upgrade() -> None:
    op.create_table(
        "projects", Column("name", TEXT, primary_key=True), Column("root", TEXT, nullable=False, unique=True), _data()
    )
    op.create_table(
        "tasks",
        _project(primary_key=True),
        Column("key", TEXT, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("claimed", Boolean, nullable=False, index=True),
        _data(),
    )
    op.create_table("grants", Column("id", TEXT, primary_key=True), _project(), _data())
    op.create_table("capacities", Column("agent", TEXT, primary_key=True), _data())
    op.create_table("memos", Column("name", TEXT, primary_key=True), _data())
    op.create_table(
        "events",
        Column("id", Integer().with_variant(BigInteger, "postgresql"), primary_key=True),
        _project(),
        Column("key", TEXT),
        Column("kind", TEXT, nullable=False),
        Column("at", TEXT, nullable=False),
        Column("message", TEXT, nullable=False),
        _data(),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_project_id", "events", ["project", "id"])
