"""A full disk, damage under a running daemon, and the moments that a random kill seldom hits."""

import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from dagster import DagsterInstance, DagsterRun, DagsterRunStatus

from subsched_dagster.runtime.cleanup import (
    DISPATCH_TAG,
    FOREIGN_LAUNCH_PATIENCE,
    LAUNCH_PATIENCE,
    dispatch_id,
    reclaim,
)
from subsched_dagster.runtime.workers import HostWorker, workers
from subsched_dagster.store import backups, sqlite
from tests.rig.needs import missing
from tests.rig.scripts import WORK_THEN_HANG
from tests.rig.site import Site, is_alive, until


@pytest.fixture
def small_disk(tmp_path):
    """A site whose home is a file system of its own."""
    (home := tmp_path / "home").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", home], capture_output=True).returncode:
        missing("only root on Linux can mount a small file system")
    try:
        with Site(tmp_path) as site:
            yield site
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)


def fill(site, leaving=0):
    with (filler := site.home.path / "filler").open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(4096))
        file.truncate(file.tell() - leaving)
    return filler


def test_work_goes_on_after_the_disk_has_been_full(small_disk):
    site = small_disk
    site.agent("""echo $CALL >> work.txt; [ $CALL = 1 ] || exit 0
        echo $$ > "$OUT/pid"; until [ -e "$OUT/go" ]; do sleep 0.1; done; head -c 99999 /dev/zero > large""")
    command = ["run", "--manifest", site.manifest("a"), "--allow-native"]
    first = site.start(*command)
    site.hanging_agent()
    filler = fill(site)
    (site.scratch / "go").touch()
    until(lambda: not site.worker_pids)
    first.send_signal(signal.SIGINT)
    assert first.wait(90) in (1, 130)
    assert "Traceback" not in first.output()
    filler.unlink()
    site.cli(*command)
    assert (site.status("a"), site.delivered("work.txt"), site.events("agent_failed")) == ("COMPLETE", "1\n2", [])


def test_a_disk_that_fills_at_any_point_of_a_pass_costs_the_task_nothing(small_disk):
    site = small_disk
    site.agent('head -c 30000 /dev/urandom > "file-$SUBSCHED_TASK"')
    keys, cut_short = [f"room-{pages}" for pages in range(0, 200, 25)], 0
    for key in keys:
        site.allow_tasks(key)
        (dispatch,) = site.reserve()
        filler = fill(site, leaving=int(key.partition("-")[2]) * 4096)
        with suppress(Exception):  # which would end the worker
            site.launch(key, *dispatch.stages)
        filler.unlink()
        cut_short += not site.project.task(key).complete
        for minutes in (10, 11):  # the first look gives a worker that has only slept time to wake
            with time_machine.travel(datetime.now(UTC) + timedelta(minutes=minutes + 10 * keys.index(key))):
                reclaim(site.project, DagsterInstance.ephemeral())
        with time_machine.travel(datetime.now(UTC) + timedelta(minutes=15 + 10 * keys.index(key))):
            assert site.drain()[key] == "COMPLETE", site.reason(key)
    assert cut_short > 2
    assert site.events("agent_failed") + site.events("gate_failed") == []


def test_status_names_a_full_disk_while_something_else_keeps_the_store_readable(small_disk):
    site = small_disk
    site.allow_tasks("running", "waiting")
    site.reserve()
    with site.project.store.read():
        site.tasks()
        filler = fill(site)
        assert all("the disk is full" in task["reason"] for task in site.tasks().values())
        filler.unlink()
        assert "the disk is full" not in site.cli("status").out


def test_a_command_says_that_the_disk_is_full(small_disk):
    filler = fill(small_disk)
    assert "the disk is full" in small_disk.cli("status", code=1).err
    filler.unlink()
    assert small_disk.statuses() == {}


def test_two_runs_share_a_daemon_and_recover_from_a_lost_store_and_damaged_history(site):
    site.agent(WORK_THEN_HANG)
    command = ["run", "--manifest", site.manifest("a"), "--allow-native"]
    runs = [site.start(*command), site.start(*command)]
    agent = site.hanging_agent()
    (backup,) = backups.listed(site.home, "start")  # each supervisor that gets the lock takes one
    assert len(backups.listed(site.home, "daily")) == 1
    assert "a daemon is using the store" in site.cli("restore-state", backup, code=1).err

    site.home.store.unlink()
    assert [(run.wait(90), "restore-state" in run.output()) for run in runs] == [(1, True)] * 2
    until(lambda: site.daemon_pid is None)
    site.cli("restore-state", backup)
    until(lambda: not is_alive(agent))

    sqlite.discard(history := site.home.dagster / "history/runs.db")
    history.write_text("not a database" * 100)
    runs = [site.start(*command), site.start(*command)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert (site.delivered("work.txt"), len(site.calls("a"))) == ("1\n2", 2)
    assert (site.home.path / "dagster.damaged/history/runs.db").exists()


@pytest.mark.parametrize(
    ("status", "ours", "patience"),
    [
        (None, True, LAUNCH_PATIENCE),
        (DagsterRunStatus.NOT_STARTED, True, LAUNCH_PATIENCE),
        (DagsterRunStatus.STARTING, True, LAUNCH_PATIENCE),
        (DagsterRunStatus.STARTED, False, FOREIGN_LAUNCH_PATIENCE),
    ],
)
def test_a_pass_that_was_never_launched_is_given_up(site, status, ours, patience):
    site.allow_tasks("a")
    site.reserve()
    launcher = {"module": "subsched_dagster.runtime.launcher", "class": "HardenedDockerRunLauncher"}
    instance = DagsterInstance.local_temp(str(site.scratch), {"run_launcher": launcher} if ours else {})
    if status:
        tags = {DISPATCH_TAG: dispatch_id(site.project.task("a"))}
        instance.add_run(DagsterRun("app__pass", status=status, tags=tags))
    with time_machine.travel(datetime.now(UTC) + patience / 4):
        reclaim(site.project, instance)
    assert site.status("a") == "DISPATCHED"
    with time_machine.travel(datetime.now(UTC) + patience + timedelta(seconds=2)):
        reclaim(site.project, instance)
    assert site.project.task("a").claim is None
    assert all(run.is_finished for run in instance.get_runs())


@pytest.mark.parametrize("lost", ["the run", "its event log"])
def test_a_dead_workers_task_is_freed_whatever_dagster_has_lost(site, lost):
    site.allow_tasks("a")
    site.reserve()
    with DagsterInstance.local_temp(str(site.scratch)) as instance:
        run = DagsterRun("app__pass", status=DagsterRunStatus.STARTED)
        if lost == "its event log":
            instance.add_run(run)
            (site.scratch / f"history/runs/{run.run_id}.db").write_text("not a database" * 100)
        with site.project.store.write() as ledger:
            task = ledger.task("app", "a")
            ledger.save(task.but(claim=task.claim.but(run_id=run.run_id)))
        (worker := HostWorker(site.home, run.run_id)).start(["--version"])
        worker.remove()
        (site.home.daemon / f"workers/{run.run_id}.log").touch()
        reclaim(site.project, instance)
    assert (site.project.task("a").claim, workers(site.home)) == (None, [])


def test_a_process_is_tethered_even_if_its_parent_dies_while_starting_it(tmp_path):
    parent = """
import os, subprocess
from subsched_dagster.sandbox.tether import tethered
class Last(subprocess.Popen):
    def __init__(self, argv, **options):
        super().__init__(argv, **options)
        if "sleep" in argv:
            print(self.pid, flush=True)
            os.kill(os.getpid(), 9)
subprocess.Popen = Last
tethered(["sleep", "60"], stdout=subprocess.DEVNULL).__enter__()
"""
    child = int(subprocess.run([sys.executable, "-c", parent], stdout=subprocess.PIPE).stdout)
    assert until(lambda: not is_alive(child), timeout=30)


def test_a_half_made_bare_repository_is_made_again(site):
    (bare := site.home.project("app") / "repo.git").mkdir(parents=True)
    (bare / "config.lock").touch()
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
