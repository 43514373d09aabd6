"""No agent is called again on its finished work, or without a limit, and no change takes memory without a limit."""

import sqlite3
import time
import tracemalloc
from contextlib import closing
from threading import Thread

import pytest
from sqlalchemy.exc import IntegrityError

from subsched_dagster.lifecycle import recovery
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.store import sqlite
from tests.review.scripts import MULTI_STAGE, by_stage, stages
from tests.rig.scripts import later
from tests.rig.site import WRITE_A_FILE, until


@pytest.fixture
def failing_git(site, monkeypatch):
    """Makes one git command print an error and fail, for as long as the file `$OUT/broken` exists."""

    def install(command, error):
        script = f"""#!/bin/sh
            case " $* " in *" {command} "*) [ ! -e {site.scratch}/broken ] || {{ echo '{error}' >&2; exit 128; }};; esac
            PATH=${{PATH#*:}} exec git "$@"
        """
        (site.scratch / "git").write_text(script)
        (site.scratch / "git").chmod(0o755)
        monkeypatch.setenv("PATH", str(site.scratch), prepend=":")

    return install


def rounds(site, count):
    for hours in range(count):
        with later(hours):
            site.step()


def test_a_store_that_is_locked_as_the_agent_ends_is_waited_for(site, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.2)
    site.agent(f'{WRITE_A_FILE}; touch "$OUT/ending"; until [ -e "$OUT/locked" ]; do sleep 0.05; done')
    site.allow_tasks("a")

    def lock():
        until((site.scratch / "ending").exists)
        with closing(sqlite3.connect(site.home.store, isolation_level=None)) as store:
            store.execute("BEGIN IMMEDIATE")
            (site.scratch / "locked").touch()
            until(lambda: list(site.home.path.glob("projects/*/workspaces/a/*.call")))
            time.sleep(1)  # several times as long as SQLite waits

    (locker := Thread(target=lock)).start()
    assert site.drain() == {"a": "COMPLETE"}
    locker.join()
    assert len(site.calls("a")) == 1


@pytest.mark.parametrize("policy", [{}, {"competitive": True, "slots": 2}], ids=["alone", "competing"])
def test_an_outage_after_the_agent_has_finished_calls_it_no_more(site, failing_git, policy):
    failing_git("mktree", "No space left on device")
    site.agent(f'{WRITE_A_FILE}; [ $CALL != 1 ] || touch "$OUT/broken"; echo Did it')
    site.allow_tasks({"id": "a", **policy})
    rounds(site, 4)
    assert "the disk is full" in site.events("delayed")[-1].message
    (site.scratch / "broken").unlink()
    with later(5):
        assert site.drain() == {"a": "COMPLETE"}
    assert len(site.calls("a")) == policy.get("slots", 1)
    assert site.project.task("a").summary == "Did it"


def test_a_plan_that_was_finished_before_a_stage_broke_off_is_not_made_again(site):
    by_stage(site, planning="echo Mine > .ai/plans/a.md")
    site.configure(**MULTI_STAGE)
    site.allow_tasks("a")
    with closing(sqlite3.connect(site.home.store, isolation_level=None)) as store:
        fail = "BEGIN SELECT RAISE(FAIL, 'no room'); END"
        store.execute(f"CREATE TRIGGER fault BEFORE INSERT ON events WHEN NEW.kind = 'agent_call' {fail}")
        with pytest.raises(IntegrityError, match="no room"):
            site.launch("a", Stage.PLAN)
        store.execute("DROP TRIGGER fault")
    with later(1):
        assert site.drain() == {"a": "COMPLETE"}
    assert stages(site, "a").count("planning") == 1
    assert site.project.task("a").plan == "Mine"


def test_calls_that_an_outage_keeps_cutting_off_end_in_a_hold(site, failing_git):
    failing_git("mktree", "No space left on device")
    site.agent(f'{WRITE_A_FILE}; touch "$OUT/broken"; exit 1')
    site.allow_tasks("a")
    rounds(site, recovery.MAX_CUT_OFF_CALLS + 2)
    assert len(site.calls("a")) == recovery.MAX_CUT_OFF_CALLS
    assert "calls in a row were cut off" in site.reason("a")


def test_a_full_sandbox_holds_its_task_and_keeps_the_work(contained):
    contained.configure(isolation={"tmpfs_size": "2m"})
    contained.contained_agent("if [ -e big ]; then rm big; else head -c 4000000 /dev/urandom > big; touch kept; fi")
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "NEEDS_HUMAN"}
    assert "raise isolation.tmpfs_size" in contained.reason("a")
    assert contained.project.situation().project.downtimes == {}
    contained.cli("resolve", "a", "--note", "Remove it")
    assert contained.drain() == {"a": "COMPLETE"}
    assert contained.delivered("kept") == ""


def test_a_large_file_is_counted_and_searched_without_being_held_in_memory(site):
    site.agent(f"yes 123456789 | head -n 6000000 > big.txt; echo ghp_{'a' * 36} >> big.txt")
    site.allow_tasks("a")
    tracemalloc.start()
    try:
        assert site.drain() == {"a": "NEEDS_HUMAN"}
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "6,000,001 lines" in site.reason("a")
    assert "a file of 57 MiB" in site.reason("a")
    assert "looks like a credential, in big.txt" in site.reason("a")
    assert peak < 30_000_000  # half of the file
