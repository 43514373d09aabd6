"""What 1.0.0 stored in a hold, among the commits and under other names is where it belongs after the migration."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from subsched_dagster import locks
from subsched_dagster.errors import FORGE
from subsched_dagster.lifecycle.task import Approvals
from subsched_dagster.store import mirror, tables
from subsched_dagster.store.ledger import task_columns
from tests.release import stored

RELEASED = Path(__file__).parents[1] / "release/1.0.0/store.sql"
LATER = "2999-01-01T00:00:00Z"
ASKED = {"code": "agent_asked", "reason": "Which?", "until": None, "since": None}


@pytest.fixture
def old(hub):
    """The released store, which no command has opened yet."""
    stored.prepare(hub)
    stored.load(hub, RELEASED.read_text(encoding="utf-8"))
    return hub


def edit(site, table, where, change):
    with closing(sqlite3.connect(site.home.store)) as store, store:
        record = json.loads(store.execute(f"SELECT data FROM {table} WHERE {where}").fetchone()[0])
        change(record)
        store.execute(f"UPDATE {table} SET data = ? WHERE {where}", [json.dumps(record)])
    return record


def approve_everything(task):
    task.update(approved_text="digest", plan_approved=True)
    task["commits"].update(reviewed="one patch", waived="another")


def test_a_cancellation_leaves_the_hold(old):
    task = old.project.task("5")
    assert task.cancellation == "cancelled by the operator"
    assert task.hold is None


def test_the_question_beneath_a_cancellation_is_asked_again(old):
    edit(old, "tasks", "key = '5'", lambda task: task["hold"].update(covers=ASKED))
    assert old.status(5) == "CANCELLED"
    assert "still needs a human: Which?" in old.cli("uncancel", 5).out


def test_each_approval_is_kept(old):
    edit(old, "tasks", "key = '2'", approve_everything)
    assert old.project.task("2").approvals == Approvals(
        text="digest", plan=True, reviewed="one patch", waived="another"
    )


def test_a_cooldown_is_kept(old):
    rest = {"state": "COOLDOWN_WEEKLY", "reason": "out of quota", "until": LATER, "scope": ""}
    edit(old, "capacities", "agent = 'scripted'", lambda capacity: capacity["rests"].update({"": rest}))
    assert json.loads(old.cli("status", "--json").out)["capacities"][0]["state"] == "COOLDOWN_WEEKLY"


def test_an_outage_of_the_forge_is_kept(old):
    down = {"reason": "down", "since": LATER, "until": LATER, "attempts": 1, "lasting": False, "polling": True}
    edit(old, "projects", "name = 'app'", lambda project: project["downtimes"].update(github=down))
    assert old.project.situation().project.down(FORGE, datetime.now(UTC)).reason == "down"


def test_the_task_that_a_pause_excepts_is_kept(old):
    edit(old, "projects", "name = 'app'", lambda project: project.update(paused={"reason": "red", "mender": "2"}))
    assert old.project.situation().project.paused.except_for == "2"


def test_the_tasks_that_it_marks_as_settled_are_those_that_a_save_would(old):
    with old.project.store.read() as ledger:
        marks = {row.key: row.settled_at for row in ledger.connection.execute(tables.tasks.select())}
        assert marks == {key: task_columns(task)["settled_at"] for key, task in ledger.tasks("app").items()}
    assert {key for key, mark in marks.items() if mark} == {"1", "build"}


def test_a_mirror_that_was_written_before_it_still_restores_cancellations_and_approvals(old):
    record = edit(old, "tasks", "key = '5'", approve_everything)
    mirror.keep_project(old.home, old.project.situation().project)
    (old.project.folder / "mirror/tasks/5.json").write_text(json.dumps(record))
    ((_, (task,)),) = mirror.read(old.home)
    assert task == old.project.task("5")


@pytest.mark.parametrize(("lock", "remedy"), [("daemon.lock", "`kill 4242`"), ("workers/a.lock", "once it has ended")])
def test_it_waits_until_the_earlier_version_has_stopped(old, lock, remedy):
    with locks.holding(old.home.daemon / lock) as file:
        print(4242, file=file, flush=True)
        assert remedy in old.cli("status", code=1).err
        with closing(sqlite3.connect(old.home.store)) as store:
            assert store.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]
    assert old.status(5) == "CANCELLED"


def test_an_earlier_version_that_had_the_store_open_can_no_longer_write_a_task(old):
    with closing(sqlite3.connect(old.home.store, isolation_level=None)) as store:
        as_it_saves = "UPDATE tasks SET version = version, claimed = 0, data = data WHERE key = '5'"
        store.execute(as_it_saves)
        old.cli("status")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            store.execute(as_it_saves)
