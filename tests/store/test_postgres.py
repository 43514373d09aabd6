"""What is particular to a store in PostgreSQL: its address, the move to it, and claims by lease."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from dagster import DagsterInstance

from subsched_dagster import definitions, locks
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.runtime.cleanup import reclaim
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.workers import HostWorker
from subsched_dagster.stages.runner import claim
from subsched_dagster.store import backups, rows, seat
from subsched_dagster.store.database import Store
from subsched_dagster.store.seat import Seat
from tests.rig.postgres import PASSWORD, Postgres, query
from tests.rig.site import STANDARD, Site, free_port, until

VARIABLE = "SUBSCHED_DATABASE_URL"


def digest(site):
    with site.project.store.read() as ledger:
        return rows.digest(ledger.connection)


def expire(site, key):
    with site.project.store.write() as ledger:
        task = ledger.task("app", key)
        ledger.save(task.but(claim=task.claim.but(expires_at=ledger.now - timedelta(seconds=1))))


@pytest.mark.parametrize(
    "typed",
    [
        lambda url: url.replace("postgresql:", "postgres:"),
        lambda url: url.replace("postgresql:", "postgresql+psycopg:"),
        lambda url: f' "{url}"\r',
        lambda url: url.replace("%20", " ").replace("%2F", "/") + "?sslmode=prefer",
    ],
)
def test_the_url_may_be_typed_in_the_usual_ways(in_postgres, site, monkeypatch, typed):
    site.allow_tasks("a")
    monkeypatch.setenv(VARIABLE, typed(in_postgres))
    assert site.statuses() == {"a": "READY"}
    assert not site.home.store.exists()


@pytest.mark.parametrize(
    ("typed", "code", "cause"),
    [
        (lambda url: url.replace("postgresql://", ""), 2, "expected postgresql://"),
        (lambda url: url.replace("postgresql:", "mysql:"), 2, "for SQLite, leave it unset"),
        (lambda url: url.replace("%40", "@"), 2, "%40"),
        (lambda url: url.replace("%40", "@").replace("%2F", "?"), 2, "%40"),
        (lambda url: "postgresql://team:made-up@/db?host=127.0.0.1&port=abc", 2, "port"),
        (lambda url: url.replace("made-up", "wrong"), 1, "password authentication failed"),
        (lambda url: url + "_other", 1, "does not exist"),
    ],
)
def test_a_bad_url_names_its_cause_and_not_the_password(postgres, site, monkeypatch, typed, code, cause):
    monkeypatch.setenv(VARIABLE, typed(postgres.new_database()))
    error = site.cli("pause", code=code).err
    assert cause in error
    assert not any(part in error for part in ("made-up", "wrong", "ss/word", "ss%2Fword"))


def test_the_doctor_reports_a_store_that_is_away_as_json(postgres, site, monkeypatch):
    monkeypatch.setenv(VARIABLE, postgres.new_database() + "_other")
    (finding,) = json.loads(site.cli("doctor", "--json", code=1).out)["checks"]
    assert (finding["check"], finding["result"]) == ("store", "failed")
    assert "does not exist" in finding["detail"]


def test_a_database_that_cannot_hold_all_text_is_refused(postgres, site, monkeypatch):
    monkeypatch.setenv(VARIABLE, postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1'"))
    assert "ENCODING 'UTF8'" in site.cli("status", code=1).err


def test_a_store_moves_whole_and_the_work_goes_on(postgres, hub, github, tmp_path, monkeypatch):
    github.add_issue("Café 🙂")
    github.add_issue("Second", body="Blocked by #1")
    hub.allow()
    hub.drain()
    other = Site(tmp_path, name="lib")
    other.allow_tasks("b", "C")
    other.cli("pause")
    before = digest(hub), hub.tasks(), hub.events(), other.tasks()

    monkeypatch.setenv(VARIABLE, postgres.new_database())
    assert "subsched move-store" in hub.cli("status", code=1).err
    assert "2 projects, 4 tasks" in hub.cli("move-store").out
    assert (digest(hub), hub.tasks(), hub.events(), other.tasks()) == before
    assert "moved already" in hub.cli("move-store", code=1).err
    assert len(list(hub.home.store.parent.glob("replaced-*/subsched.db"))) == 1

    other.cli("resume")
    assert other.drain() == {"b": "COMPLETE", "C": "COMPLETE"}
    assert other.events("resumed")[0].id > before[2][-1].id
    monkeypatch.delenv(VARIABLE)
    error = hub.cli("status", code=1).err
    assert f"set {VARIABLE}" in error
    assert "made-up" not in error


def test_a_move_that_was_cut_off_can_be_repeated(postgres, site, monkeypatch):
    site.allow_tasks("a")
    monkeypatch.setenv(VARIABLE, postgres.new_database())
    site.cli("move-store")
    (kept,) = site.home.store.parent.glob("replaced-*")
    shutil.copytree(kept, site.home.store.parent, dirs_exist_ok=True)
    site.cli("move-store")
    assert site.statuses() == {"a": "READY"}


@pytest.mark.parametrize("obstacle", ["another store", "a pass is still running", "a daemon", "cannot reach"])
def test_a_refused_move_changes_nothing(postgres, site, tmp_path, monkeypatch, obstacle):
    url = postgres.new_database()
    site.allow_tasks("a")
    if obstacle == "another store":
        with Store(replace(Home.at(tmp_path / "theirs"), database_url=url)).write() as ledger:
            ledger.put_project(site.project.situation().project.but(name="theirs"))
    if obstacle == "a pass is still running":
        claim.take(site.project, "a", Stage.IMPLEMENTATION, "run")
    before = digest(site)
    monkeypatch.setenv(VARIABLE, url + "_none" * (obstacle == "cannot reach"))
    with locks.holding(site.home.daemon_lock if obstacle == "a daemon" else site.scratch / "other.lock"):
        assert obstacle in site.cli("move-store", code=1).err
    monkeypatch.delenv(VARIABLE)
    assert digest(site) == before
    if obstacle == "another store":
        assert query(url, "SELECT name FROM subsched.projects") == [("theirs",)]


@pytest.mark.parametrize("lost", ["SCHEMA subsched", "TABLE subsched.tasks", "TABLE subsched.alembic_version"])
def test_lost_tables_are_reported_and_a_backup_comes_back_in_either_database(in_postgres, site, monkeypatch, lost):
    site.allow_tasks("a", "b")
    backup = backups.take(site.home, site.project.store.database, "daily")
    site.launch("a", *STANDARD)
    query(in_postgres, f"DROP {lost} CASCADE")
    assert "subsched restore-state" in site.cli("status", code=1).err
    site.cli("restore-state", backup)
    assert site.statuses() == {"a": "COMPLETE", "b": "READY"}
    assert "The former store is in" in site.cli("restore-state", backup).out
    site.cli("cancel", "b")
    monkeypatch.delenv(VARIABLE)
    site.cli("restore-state", backup)
    assert site.statuses() == {"a": "COMPLETE", "b": "CANCELLED"}


@pytest.mark.parametrize("reclaimed", [False, True])
def test_a_late_result_from_an_expired_claim_is_refused(in_postgres, site, reclaimed):
    site.allow_tasks("a")
    late = claim.HeldClaim(site.project, claim.take(site.project, "a", Stage.IMPLEMENTATION, "late"))
    expire(site, "a")
    if reclaimed:
        reclaim(site.project, DagsterInstance.ephemeral())
        site.end_backoffs()
        assert site.project.task("a").claim is None
    before = site.project.task("a")
    with pytest.raises(claim.Refusal, match="lost its claim"):
        late.note(lambda task: task.but(stage=None))
    assert late.must_stop()
    assert site.project.task("a") == before


def test_a_worker_whose_claim_expires_stops_its_agent_and_the_work_is_kept(in_postgres, site):
    site.agent('echo $CALL >> work.txt; [ $CALL = 2 ] || { touch "$OUT/working"; sleep 600; }')
    site.allow_tasks("a")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(site.launch, "a", *STANDARD)
        until((site.scratch / "working").exists)
        expire(site, "a")
        assert "its result is dropped" in first.result().message
    reclaim(site.project, DagsterInstance.ephemeral())
    until(lambda: site.drain() == {"a": "COMPLETE"})
    assert site.delivered("work.txt") == "1\n2"


@pytest.mark.parametrize(("shared", "kept"), [(False, True), (True, False)])
@pytest.mark.usefixtures("postgres")
def test_a_lock_on_this_machine_keeps_an_expired_claim_only_with_sqlite(request, tmp_path, shared, kept):
    if shared:
        request.getfixturevalue("in_postgres")
    site = request.getfixturevalue("site")
    site.allow_tasks("a")
    claim.take(site.project, "a", Stage.IMPLEMENTATION, "frozen")
    worker = HostWorker(site.home, "frozen")
    worker.start(["api", "grpc", "--socket", str(tmp_path / "s"), "--lazy-load-user-code", "-m", "none"])
    try:
        reclaim(site.project, DagsterInstance.ephemeral())
        assert site.project.task("a").claim
        expire(site, "a")
        reclaim(site.project, DagsterInstance.ephemeral())
        assert (bool(site.project.task("a").claim), not worker.death()) == (kept, kept)
    finally:
        worker.remove()


def test_with_sqlite_a_silent_worker_of_another_launcher_gets_time_to_wake(site):
    site.allow_tasks("a")
    claim.take(site.project, "a", Stage.IMPLEMENTATION, "killed")
    kept = []
    for _ in range(2):
        expire(site, "a")
        reclaim(site.project, DagsterInstance.ephemeral())
        kept.append(site.project.task("a").claim is not None)
    assert kept == [True, False]


def test_another_home_can_look_and_steer_but_runs_no_pass(in_postgres, site, tmp_path, monkeypatch):
    site.allow_tasks("a", "b")
    site.launch("a", Stage.IMPLEMENTATION)
    assert "app__dispatch" in {sensor.name for sensor in definitions.pipeline().sensors}
    monkeypatch.setenv("SUBSCHED_HOME", str(tmp_path / "second"))
    site.cli("cancel", "b")
    assert site.statuses() == {"a": "READY", "b": "CANCELLED"}
    assert "another home" in site.cli("run", "--manifest", site.manifest("a"), "--allow-native", code=2).err
    assert "app__dispatch" not in {sensor.name for sensor in definitions.pipeline().sensors}

    shutil.copytree(site.home.project("app"), tmp_path / "second/projects/app", dirs_exist_ok=True)
    site.home = Home.locate()
    site.cli("projects", "move", "app", site.root)
    site.allow_tasks("a")
    assert (site.drain()["a"], len(site.calls("a"))) == ("COMPLETE", 1)


def test_a_home_refuses_another_teams_store(in_postgres, postgres, site, tmp_path, monkeypatch):
    site.allow_tasks("a")
    backup = backups.take(site.home, site.project.store.database, "daily")
    Store(replace(Home.at(tmp_path / "theirs"), database_url=(theirs := postgres.new_database())))
    monkeypatch.setenv(VARIABLE, theirs)
    for command in (["status"], ["restore-state", backup]):
        assert "has another store" in site.cli(*command, code=1).err
    assert query(theirs, "SELECT name FROM subsched.projects") == []
    assert "has another store" in site.cli("plan", "--manifest", site.manifest("a")).err


def test_a_database_seats_one_daemon(in_postgres, site):
    store = site.project.store
    with closing(Seat(store)) as first, closing(Seat(store)) as second:
        assert (first.hold(), second.hold(), first.hold()) == (True, False, True)
        assert Daemon(site.home, store).foreign
        assert "has a daemon already" in site.cli("serve", "--port", free_port(), code=1).err
        assert site.daemon_pid is None
        first.close()
        until(second.hold)


def test_a_daemon_that_is_cut_off_before_it_has_had_a_reply_loses_its_seat(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(seat, "_PROBES", seat._PROBES.replace("'40s'", "'1s'"))
    with Postgres() as server, ThreadPoolExecutor() as pool:
        monkeypatch.setenv(VARIABLE, server.new_database())
        with Site(tmp_path) as site, closing(Seat(site.project.store)) as first:
            assert first.hold()
            connection = first._connection
            port = connection.exec_driver_sql("SELECT inet_client_port()").scalar()
            rule = ["INPUT", "-p", "tcp", "--dport", str(port), "-j", "DROP"]  # in the engine's own namespace
            subprocess.run(["/usr/sbin/iptables", "-I", *rule], check=True)
            try:
                pool.submit(connection.exec_driver_sql, "SELECT 1")
                until(lambda: not Seat(site.project.store).is_taken(), timeout=18)  # before any keepalive
            finally:
                subprocess.run(["/usr/sbin/iptables", "-D", *rule], check=True)
                pool.shutdown()


@pytest.mark.usefixtures("postgres")
def test_a_pass_outlasts_a_restart_of_the_server(tmp_path, monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv(VARIABLE, server.new_database())
        with Site(tmp_path) as site, ThreadPoolExecutor() as pool:
            site.agent('touch "$OUT/working"; until [ -e "$OUT/go" ]; do sleep 0.1; done; touch done "$OUT/done"')
            site.allow_tasks("a")
            run = pool.submit(site.launch, "a", *STANDARD)
            until((site.scratch / "working").exists)
            server.stop()
            (site.scratch / "go").touch()
            until((site.scratch / "done").exists)
            error = site.cli("status", code=1).err
            assert f"cannot reach the store at PostgreSQL (127.0.0.1:{server.port}/" in error
            assert PASSWORD not in error
            server.start()
            run.result()
            assert (site.status("a"), len(site.calls("a"))) == ("COMPLETE", 1)
