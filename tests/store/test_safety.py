"""Backups, damage and `restore-state`."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from subsched_dagster import locks
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.store import backups, schema, sqlite
from subsched_dagster.store.database import database_of
from subsched_dagster.store.errors import DamagedStore
from tests.rig.site import STANDARD, Site

NEXT_REVISION = """
from alembic import op
revision, down_revision = "next", "{revision}"
def upgrade():
    op.execute("DELETE FROM tasks")
    op.execute("{sql}")
"""
APPEND = 'echo "$SUBSCHED_TASK" >> "log-$SUBSCHED_TASK.txt"'


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def wipe_the_tasks_page(path):
    ((page,),) = query(path, "SELECT rootpage FROM sqlite_master WHERE name = 'tasks'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


DAMAGE = {
    "garbage": lambda path: path.write_text("not a database" * 100),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "empty": lambda path: path.write_bytes(b""),
    "corrupt page": wipe_the_tasks_page,
    "garbled record": lambda path: query(path, "UPDATE tasks SET data = substr(data, 9)"),
    "another database": lambda path: path.unlink() or query(path, "CREATE TABLE other (x)"),
    "missing": lambda path: path.unlink(),
    "missing with its folder": lambda path: shutil.rmtree(path.parent),
}


def damage(site, how="garbage"):
    """As if every command had ended first, so that no log beside the file makes up for the damage."""
    whole = site.scratch / "whole.db"
    sqlite.Sqlite(site.home.store).copy_to(whole)
    sqlite.discard(site.home.store)
    DAMAGE[how](whole.replace(site.home.store))
    return content(site)


def back_up(site, kind):
    return backups.take(site.home, database_of(site.home), kind)


def stored(site, sql):
    with database_of(site.home).transaction(writing=False) as ledger:
        return [tuple(row) for row in ledger.connection.exec_driver_sql(sql)]


def content(site):
    return site.home.store.read_bytes() if site.home.store.exists() else None


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Makes this a subsched with one more migration."""

    def add(sql):
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/next.py").write_text(NEXT_REVISION.format(revision=schema.REVISION, sql=sql))
        monkeypatch.setattr(schema, "MIGRATIONS", folder)
        monkeypatch.setattr(schema, "REVISION", "next")

    return add


@pytest.mark.usefixtures("either_database")
def test_the_store_is_backed_up_before_a_migration(site, upgrade):
    site.allow_tasks("a")
    before = schema.REVISION
    upgrade("CREATE TABLE added (x text)")
    assert site.statuses() == {}
    (backup,) = backups.listed(site.home)
    assert query(backup, "SELECT key, version_num FROM tasks, alembic_version") == [("a", before)]
    assert stored(site, "SELECT * FROM alembic_version") == [("next",)]


@pytest.mark.parametrize("obstacle", ["no backup can be written", "the migration fails"])
@pytest.mark.usefixtures("either_database")
def test_a_migration_that_cannot_finish_changes_nothing(site, upgrade, obstacle):
    site.allow_tasks("a")
    before = schema.REVISION
    upgrade("NOT SQL" if obstacle == "the migration fails" else "SELECT 1")
    if obstacle == "no backup can be written":
        site.home.backups.touch()
    site.cli("status", code=1)
    assert stored(site, "SELECT key, version_num FROM tasks, alembic_version") == [("a", before)]


@pytest.mark.usefixtures("either_database")
def test_each_kind_of_backup_rotates_by_itself(site):
    site.allow_tasks("a")
    assert backups.daily_is_due(site.home)
    daily = back_up(site, "daily")
    starts = [back_up(site, "start") for _ in range(5)]
    assert site.cli("restore-state").out.split() == [str(path) for path in (*starts[:1:-1], daily)]
    assert not backups.daily_is_due(site.home)
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=25)):
        assert backups.daily_is_due(site.home)


def test_a_damaged_store_is_not_backed_up_and_starts_no_daemon(site):
    site.allow_tasks("a")
    damage(site, "corrupt page")
    with pytest.raises(DamagedStore):
        back_up(site, "start")
    with pytest.raises(DamagedStore), Daemon(site.home, site.project.store).in_use():
        pass
    assert "there is no backup" in site.cli("restore-state", code=1).err


@pytest.mark.parametrize("how", DAMAGE)
def test_damage_is_reported_and_kept_and_a_backup_comes_back(site, how):
    site.allow_tasks("a")
    backup = back_up(site, "start")
    damaged = damage(site, how)
    for command in (["status"], ["run", "--dry-run", "--manifest", site.manifest("b")]):
        assert "subsched restore-state" in site.cli(*command, code=1).err
    assert "Would restore 1 tasks" in site.cli("restore-state", backup, "--dry-run").out
    if how != "garbled record":  # whose sound pages are still written to
        assert content(site) == damaged
    site.cli("restore-state", backup.name)
    assert list(site.statuses()) == ["a"]
    kept = list(site.home.store.parent.glob("replaced-*/subsched.db"))
    assert len(kept) == (damaged is not None)


@pytest.mark.parametrize("how", [*list(DAMAGE)[:-1], "newer"])
def test_a_bad_backup_is_refused(site, how):
    site.allow_tasks("a")
    backup = back_up(site, "start")
    DAMAGE.get(how, lambda path: query(path, "UPDATE alembic_version SET version_num = '9999'"))(backup)
    assert backup.name in site.cli("restore-state", backup, code=1).err
    assert site.statuses() == {"a": "READY"}
    assert not list(site.home.store.parent.glob("re*"))


@pytest.mark.parametrize("user", ["daemon_lock", "users_lock", "dagster dev"])
@pytest.mark.usefixtures("either_database")
def test_a_restore_is_refused_while_a_daemon_runs(site, user):
    site.allow_tasks("a")
    backup = back_up(site, "start")
    if user == "dagster dev":
        Daemon(site.home, site.project.store).note_tick("app")
    with locks.holding(getattr(site.home, user, site.scratch / "other.lock")):
        assert "a daemon is using the store" in site.cli("restore-state", backup, code=1).err
    assert site.project.situation().grants


def test_a_restore_revives_no_grant_claim_or_cancelled_task_and_delivers_nothing_twice(site):
    site.agent(APPEND)
    site.allow_tasks("a", "b", "c")
    assert site.reserve()
    backup = back_up(site, "start")
    site.launch("a", *STANDARD)
    site.cli("cancel", "b")
    site.launch("c", STANDARD[0])
    last_event = site.events()[-1].id
    damage(site)
    site.cli("restore-state", backup)
    assert site.events()[-1].id > last_event
    assert site.reserve() == []
    site.allow_tasks("a", "b", "c")
    assert site.drain() == {"a": "COMPLETE", "b": "CANCELLED", "c": "COMPLETE"}
    assert [(site.delivered(f"log-{key}.txt"), len(site.calls(key))) for key in "ac"] == [("a", 1), ("c", 1)]


def test_a_project_that_is_newer_than_the_backup_comes_back_too(site, tmp_path):
    site.cli("status")
    backup = back_up(site, "start")
    other = Site(tmp_path, name="lib")
    other.allow_tasks("a")
    other.drain()
    damage(site)
    site.cli("restore-state", backup)
    assert other.statuses() == {"a": "COMPLETE"}


@pytest.mark.parametrize("mirror", ["kept", "lost"])
def test_a_restore_opens_no_second_pull_request(hub, github, mirror):
    github.add_issue("A task")
    hub.allow()
    assert hub.reserve()
    backup = back_up(hub, "start")
    hub.launch(1, *STANDARD)
    damage(hub)
    if mirror == "lost":
        (hub.home.project("app") / "mirror/tasks/1.json").write_text("{")
    hub.cli("restore-state", backup)
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert (len(github.pulls), len(hub.calls(1))) == (1, 1)
