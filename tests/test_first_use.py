"""Several commands reach a new home and checkout at the same moment."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from subprocess import PIPE

import pytest

from subsched_dagster.forges.local import REF, start_integration_branch
from subsched_dagster.workspace.git import GitError
from tests.rig.site import CONSENT, git

# Imports take long enough to keep processes apart, so each waits after them.
ON_A_SIGNAL = "from subsched_dagster.cli import main; print(flush=True); input(); main()"


def at_once(site, *commands):
    with ExitStack() as stack:
        argvs = [[sys.executable, "-c", ON_A_SIGNAL, *command] for command in commands]
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "bufsize": 0}
        processes = [stack.enter_context(subprocess.Popen(argv, cwd=site.root, **streams)) for argv in argvs]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write(b"\n")
        errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(commands), errors


@pytest.mark.usefixtures("either_database")
def test_a_manifest_is_queued_once(site):
    allow = ["allow", *CONSENT, "--manifest", site.manifest("a")]
    at_once(site, allow, allow, allow, ["status"])
    assert site.drain() == {"a": "COMPLETE"}
    assert site.calls("a") == ["scripted"]


@pytest.mark.usefixtures("either_database")
def test_an_issue_is_queued_once(hub, github):
    github.add_issue("A task")
    allow, dry_run = ["allow", *CONSENT, "--issues", "1"], ["run", "--dry-run", "--issues", "1"]
    at_once(hub, allow, allow, dry_run, dry_run)
    assert hub.statuses() == {"1": "READY"}


def test_the_integration_branch_that_another_command_is_making_is_kept(site):
    theirs = git(site.root, "rev-parse", "HEAD")
    site.commit({"later.txt": ""})
    argv = ["git", "-C", site.root, "update-ref", "--stdin"]
    with ThreadPoolExecutor() as pool, subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, bufsize=0) as other:
        other.stdin.write(f"start\ncreate {REF} {theirs}\nprepare\n".encode())
        assert [other.stdout.readline() for _ in range(2)] == [b"start: ok\n", b"prepare: ok\n"]
        ours = pool.submit(start_integration_branch, site.root)
        time.sleep(0.5)  # longer than git waits for a lock by default
        other.communicate(b"commit\n")
        ours.result()
    assert git(site.root, "rev-parse", REF) == theirs


def test_an_integration_branch_that_cannot_be_made_is_an_error(site):
    git(site.root, "branch", "subsched")
    with pytest.raises(GitError, match="'refs/heads/subsched' exists"):
        start_integration_branch(site.root)
