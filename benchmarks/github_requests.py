"""Counts the requests that a sync makes of the GitHub double. Usage: python -m benchmarks.github_requests"""

import os
from collections import Counter

from benchmarks.scratch import scratch_home
from tests.rig.github import GitHubDouble
from tests.rig.site import Site

with scratch_home("requests") as folder, GitHubDouble(folder / "github") as github:
    os.environ["GH_TOKEN"] = github.token
    site = Site(folder, github)
    for number in range(1000):
        github.add_issue(f"Task {number}")
    for name in ("first sync of 1,000 issues", "a poll when nothing changed"):
        github.requests.clear()
        site.poll()
        print(f"{name}: replies by status {dict(Counter(request.status for request in github.requests))}")
