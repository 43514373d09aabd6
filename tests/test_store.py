import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from subsched_dagster.core import workflow
from subsched_dagster.store import tables
from subsched_dagster.store.database import REVISION
from subsched_dagster.store.ledger import StaleTask


def test_the_migrations_make_the_tables_that_the_code_uses(site):
    with site.project.read() as ledger:
        context = MigrationContext.configure(ledger.connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == REVISION


def test_a_stale_write_changes_nothing_and_records_no_event(site):
    site.allow_tasks("a")
    stale = site.project.task("a")
    site.cli("cancel", "a")
    with pytest.raises(StaleTask), site.project.write() as ledger:
        ledger.apply(workflow.complete(stale, "late"))
    assert site.status("a") == "CANCELLED"
    assert site.events("completed") == []


def test_a_damaged_store_is_reported_and_left_alone(site):
    site.home.store.parent.mkdir()
    site.home.store.write_text("not a database" * 100)
    assert "cannot use the store" in site.cli("status", code=1).err
    assert site.home.store.read_text() == "not a database" * 100


def test_a_newer_store_is_refused(site):
    site.cli("status")
    with closing(sqlite3.connect(site.home.store)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "a newer subsched" in site.cli("status", code=1).err
