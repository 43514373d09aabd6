"""A command that something outside kills costs its task no chance."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import time_machine

from tests.rig.site import WRITE_A_FILE


def drain_past_the_waits(site):
    for minutes in range(0, 10, 2):
        with time_machine.travel(datetime.now(UTC) + timedelta(minutes=minutes)):
            statuses = site.drain()
    return statuses


def test_a_killed_agent_has_not_failed_and_its_git_lock_is_cleared(site):
    site.agent("""echo $CALL >> work.txt
        if [ $CALL -le 3 ]; then touch .git/index.lock; kill -s KILL $$; fi; git add work.txt""")
    site.allow_tasks("a")
    assert drain_past_the_waits(site) == {"a": "COMPLETE"}
    assert site.delivered("work.txt") == "1\n2\n3\n4"
    assert site.events("agent_failed") == []


def test_a_killed_gate_runs_again_without_the_agent(site):
    site.configure(verification={"commands": [f"sh -c 'if mkdir {site.scratch}/once; then kill -s KILL $$; fi'"]})
    site.allow_tasks("a")
    assert drain_past_the_waits(site) == {"a": "COMPLETE"}
    assert len(site.calls("a")) == 1


def test_a_killed_hand_over_keeps_the_workspace(site, monkeypatch):
    (git := site.scratch / "git").write_text(f"""#!/bin/sh
        if [ "$1" = write-tree ] && mkdir {site.scratch}/once; then kill -s KILL 0; fi; exec {shutil.which("git")} "$@"
        """)
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.scratch}:{os.environ['PATH']}")
    site.agent(f"[ $CALL = 2 ] || {WRITE_A_FILE}")
    site.allow_tasks("a")
    assert drain_past_the_waits(site) == {"a": "COMPLETE"}
    assert len(site.events("interrupted")) == 1
