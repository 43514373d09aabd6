"""What holds in both databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from subsched_dagster.lifecycle import moves
from subsched_dagster.store import schema, tables
from subsched_dagster.store.ledger import StaleTask

pytestmark = pytest.mark.usefixtures("either_database")


def test_the_migrations_make_the_tables_that_the_code_uses(site):
    with site.project.store.read() as ledger:
        context = MigrationContext.configure(ledger.connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_stale_write_changes_nothing_and_records_no_event(site):
    site.allow_tasks("a")
    stale = site.project.task("a")
    site.cli("cancel", "a")
    with pytest.raises(StaleTask), site.project.store.write() as ledger:
        ledger.apply(moves.complete(stale, "late"))
    assert site.status("a") == "CANCELLED"
    assert site.events("completed") == []


def test_writers_take_turns(site):
    project = site.project

    def count(_):
        with project.store.write() as ledger:
            ledger.put_memo("count", str(int(ledger.memo("count") or 0) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(100)))
    with project.store.read() as ledger:
        assert ledger.memo("count") == "100"


def test_a_reader_sees_one_moment(site):
    site.allow_tasks("a")
    with site.project.store.read() as ledger:
        before = ledger.task("app", "a")
        site.cli("cancel", "a")
        assert ledger.task("app", "a") == before


def test_any_text_is_stored_and_keys_sort_alike(site):
    site.allow_tasks("b", "a_c", "C", "a-d", {"id": "a", "description": "é 🙂 100%"})
    with site.project.store.write() as ledger:
        ledger.record("app", "note", "nul \0 %s", "a")
        assert ledger.find_task("app", "a\0") is None
        assert list(ledger.tasks("app")) == ["C", "a", "a-d", "a_c", "b"]
    assert site.events("note")[0].message == "nul � %s"
    assert "é 🙂 100%" in site.tasks()["a"]["title"]


def test_a_newer_store_is_refused(site):
    with site.project.store.write() as ledger:
        ledger.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "a newer subsched" in site.cli("status", code=1).err


def test_maintenance_runs(site):
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    site.cli("maintenance")
    assert site.delivered("file-a.txt") == "a"
