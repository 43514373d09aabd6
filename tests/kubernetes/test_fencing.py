"""What keeps a task's next attempt, and a login, safe from a node that was cut off."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.sandbox.base import Command, Listener, SandboxLost
from subsched_dagster.sandbox.host import HostSandbox
from subsched_dagster.sandbox.tether import kill_group
from subsched_dagster.stages.runner import dead_switch
from subsched_dagster.store.leases import leased
from subsched_dagster.workspace.fencing import Fence, FencedSandbox, sweep
from tests.rig.site import git, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a cluster's nodes run Linux")


@pytest.fixture
def fence(tmp_path):
    (fence := Fence(tmp_path / "workspaces/7")).mend()
    (fence.folder / "1").mkdir()
    return fence


def test_a_folder_is_copied_only_after_a_breach(fence):
    before = fence.folder.stat().st_ino
    fence.mend()
    assert fence.folder.stat().st_ino == before
    fence.breach()
    fence.mend()
    assert fence.stands
    assert fence.folder.stat().st_ino != before


def test_the_copy_has_the_work_and_nothing_from_outside(fence, tmp_path):
    (tmp_path / "login").write_text("secret")
    script = """echo run >tool; chmod 755 tool; touch -d 2001-01-01 tool; ln -s "$0/login" link; ln -s "$0" folder
        mkdir shut; echo kept >shut/file; chmod 0 shut/file shut; mkfifo pipe
        truncate -s 1T holes; echo end >>holes; mkdir ../caches; echo done >../1.call"""
    subprocess.run(["sh", "-ec", script, tmp_path], cwd=(work := fence.folder / "1"), check=True)
    fence.breach()
    fence.mend()
    assert sorted(os.listdir(fence.folder)) == ["1", "1.call", "fence"]
    assert (os.readlink(work / "link"), os.readlink(work / "folder")) == (f"{tmp_path}/login", str(tmp_path))
    assert (work / "tool").stat().st_mode & 0o777 == 0o755
    assert time.gmtime((work / "tool").stat().st_mtime).tm_year <= 2001
    assert (work / "shut/file").stat().st_size == len("kept\n")
    with (work / "holes").open("rb") as holes:
        assert (holes.seek(1 << 40), holes.read(), (work / "holes").stat().st_blocks < 9999) == (
            1 << 40,
            b"end\n",
            True,
        )
    assert (work / "tool").read_text() == "run\n"
    sweep(tmp_path)
    assert list((tmp_path / "fenced").iterdir()) == []


def test_a_repository_that_is_being_committed_to_is_copied_whole(fence, monkeypatch):
    git(work := fence.folder / "1", "init", "-q")
    loop = "while :; do echo x >>file; git add file; git -c user.name=a -c user.email=a@b commit -qm x; done"
    rename = Path.rename

    def end_the_writer_and_rename(*paths):
        """A pod's mount would follow the old folder. This git goes by path, and would write to the copy."""
        if writer.returncode is None:
            kill_group(writer)
            writer.communicate()  # until each of its processes has closed the pipe
        return rename(*paths)

    monkeypatch.setattr(Path, "rename", end_the_writer_and_rename)
    for _ in range(5):
        for lock in work.glob(".git/**/*.lock"):
            lock.unlink()
        before = int(git(work, "rev-list", "--all", "--count"))
        with subprocess.Popen(["sh", "-c", loop], cwd=work, stdout=subprocess.PIPE, start_new_session=True) as writer:
            until(lambda before=before: int(git(work, "rev-list", "--all", "--count")) > before)
            fence.breach()
            fence.mend()
        git(work, "fsck", "--connectivity-only")
        assert int(git(work, "rev-list", "--all", "--count")) > before


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_while_it_is_mended_loses_nothing(fence, monkeypatch, renames):
    (fence.folder / "1/work").write_text("so far")
    fence.breach()
    rename, allowed = Path.rename, iter(range(renames))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):  # noqa: PT012
        patch.setattr(Path, "rename", lambda *paths: (next(allowed), rename(*paths)))
        fence.mend()
    fence.mend()
    assert (fence.folder / "1/work").read_text() == "so far"


def test_after_a_lost_sandbox_no_command_runs_in_its_folder(fence):
    def lose():
        raise SandboxLost("cluster", "its node has stopped answering")

    sandbox, command = (
        FencedSandbox(HostSandbox(), fence.folder.parent),
        Command(("true",), fence.folder / "1", "a/7", 9),
    )
    assert sandbox.run(command, Listener()).ok
    with pytest.raises(SandboxLost, match="stopped answering"):
        sandbox.run(command, Listener(should_stop=lose))
    with pytest.raises(SandboxLost, match="may still be writing"):
        sandbox.run(command, Listener())


def test_the_next_attempt_sets_up_the_copy_which_has_no_caches(contained):
    contained.configure(verification={"setup": ["true"]})
    contained.contained_agent("[ -e begun ] || { touch begun; exit 1; }")
    contained.allow_tasks("a")
    contained.step()
    (fence := contained.project.fence("a")).breach()
    fence.mend()
    assert contained.drain() == {"a": "COMPLETE"}
    assert contained.events("interrupted") == []


def test_the_log_says_why_a_sandbox_waits_whichever_command_is_first(site, monkeypatch):
    run, started = HostSandbox.run, []

    def wait_and_run(sandbox, command, listener):
        started.append(command)
        (listener.hindered or listener.note)("Waiting for a node")
        return run(sandbox, command, listener)

    monkeypatch.setattr(HostSandbox, "run", wait_and_run)
    site.configure(verification={"setup": ["true"]})
    site.agent("[ $CALL = 2 ] || { touch begun; exit 1; }")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    logs = "".join(log.read_text() for log in site.project.folder.glob("logs/**/*.log"))
    assert logs.count("Waiting for a node") == len(started) > 5


def test_a_job_that_has_a_folder_which_was_fenced_off_takes_no_claim(site, monkeypatch):
    site.allow_tasks("a")
    monkeypatch.setenv("SUBSCHED_CLUSTER", "{}")
    monkeypatch.setenv("SUBSCHED_IN_WORKER", "1")
    assert "does not have the task's workspace" in site.launch("a", Stage.IMPLEMENTATION).message
    assert site.calls("a") == []


def test_a_worker_ends_itself_once_its_lease_has_run_out_unseen():
    script = f"import threading, {dead_switch.__name__} as it; it.DeadSwitch(0).watch(threading.Event())"
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == dead_switch.EXIT_CODE


def test_a_lease_has_one_holder_and_outlasts_one_that_may_still_act(in_postgres, site):
    store, inside = site.project.store, []

    def hold(error=None):
        with leased(store, "login", timedelta(hours=1), doubt=SandboxLost):
            inside.append("in")
            time.sleep(0.2)
            inside.append("out")
            if error:
                raise error

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(hold, [None] * 3))
        assert inside == ["in", "out"] * 3
        assert pool.submit(hold, SandboxLost("cluster", "cut off")).exception()
        waiting = pool.submit(hold)
        time.sleep(1)
        assert len(inside) == 8
        with store.write() as ledger:
            ledger.put_memo("lease:login", f"another {ledger.now.isoformat()}")  # it has run out
        waiting.result()
