"""Counts the requests that a sync makes of the GitHub double. Usage: python -m benchmarks.github_requests"""

import os
import tempfile
from collections import Counter
from pathlib import Path

from tests.rig.github import GitHubDouble
from tests.rig.site import Site

with tempfile.TemporaryDirectory() as folder, GitHubDouble(Path(folder, "github")) as github:
    os.environ.update(SUBSCHED_HOME=f"{folder}/home", GH_TOKEN=github.token)
    site = Site(Path(folder), github)
    for number in range(1000):
        github.add_issue(f"Task {number}")
    for name in ("first sync of 1,000 issues", "a poll when nothing changed"):
        github.requests.clear()
        site.poll()
        print(f"{name}: replies by status {dict(Counter(request.status for request in github.requests))}")
