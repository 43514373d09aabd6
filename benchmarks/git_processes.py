"""Counts the git processes that one issue starts, from its label to its pull request, by who starts them.

Usage: python -m benchmarks.git_processes
"""

import os
import sys
from collections import Counter

from benchmarks.scratch import scratch_home
from tests.rig.github import GitHubDouble
from tests.rig.site import Site

started = Counter()


def count(event, arguments):
    if event == "subprocess.Popen" and arguments[1][0] == "git":
        caller = sys._getframe()
        while not caller.f_globals["__name__"].startswith(("subsched_dagster.", "tests.")):
            caller = caller.f_back
        started["the rig" if caller.f_globals["__name__"].startswith("tests.") else "subsched"] += 1


sys.addaudithook(count)
with scratch_home("git") as folder, GitHubDouble(folder / "github") as github:
    os.environ["GH_TOKEN"] = github.token
    site = Site(folder, github)
    github.add_issue("A task")
    site.allow()
    assert site.drain() == {"1": "READY_FOR_REVIEW"}
print(f"{started.total()} git processes: {dict(started)}")
