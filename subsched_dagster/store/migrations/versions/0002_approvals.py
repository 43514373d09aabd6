"""Stores cancellations and approvals apart from the hold, marks settled tasks, and renames two stored words."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from alembic import op
from sqlalchemy import Column, Text, text

from subsched_dagster.store.upgrading import task_from_0001

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]


def upgrade() -> None:
    # A process of 1.0.0 that still has the store open would not see a cancellation, and would drop it as it writes.
    # It needs this column for every write and every dispatch, so under another name it can only fail.
    op.drop_index("ix_tasks_claimed", "tasks")
    op.execute("ALTER TABLE tasks RENAME COLUMN claimed TO has_claim")
    op.create_index("ix_tasks_has_claim", "tasks", ["has_claim"])
    op.add_column("tasks", Column("settled_at", Text().with_variant(Text(collation="C"), "postgresql")))
    op.create_index("ix_tasks_settled", "tasks", ["project", "settled_at", "key"])
    _rewrite("tasks", ["project", "key"], _task)
    _rewrite("capacities", ["agent"], _capacity)
    _rewrite("projects", ["name"], _project)


def _task(task: Json) -> Json:
    spec, settled_at = task["spec"], None
    matters = spec["policy"]["fallback"] or spec["cycle_order"] or (spec["blocks"] and task["stack"])
    if task["stage"] is None and task["finished_at"] and not task["claim"] and not matters:
        settled_at = datetime.fromisoformat(task["finished_at"]).astimezone(UTC).isoformat(timespec="microseconds")
    return {"data": _dump(task_from_0001(task)), "settled_at": settled_at}


def _capacity(capacity: Json) -> Json:
    capacity["cooldowns"] = capacity.pop("rests", {})
    return {"data": _dump(capacity)}


def _project(project: Json) -> Json:
    if "github" in (downtimes := project["downtimes"]):
        downtimes["forge"] = downtimes.pop("github")
    return {"data": _dump(project)}


def _rewrite(table: str, identity: list[str], change: Callable[[Json], Json]) -> None:
    connection, where = op.get_bind(), " AND ".join(f"{name} = :{name}" for name in identity)
    for row in connection.execute(text(f"SELECT * FROM {table}")).mappings().all():
        values = change(json.loads(row["data"]))
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        connection.execute(text(f"UPDATE {table} SET {assignments} WHERE {where}"), {**row, **values})


def _dump(record: Json) -> str:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))
