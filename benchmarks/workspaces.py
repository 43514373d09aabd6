"""Measures the time and the disk that a workspace takes, for a repository with a long history.

Usage: python -m benchmarks.workspaces [MEGABYTES]
"""

import os
import statistics
import subprocess
import sys
import time

from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.scheduling.checkout import Identity
from subsched_dagster.workspace.repository import FORGE_BASE, Repository
from tests.rig.site import git

FILES, COMMITS, CLONES = 1000, 3000, 5


def write_history(origin, megabytes):
    """Make commits that each replace one file with random bytes, beside a thousand small files."""
    git(origin.parent, "init", "-q", "--bare", "-b", "main", origin)
    with subprocess.Popen(["git", "-C", origin, "fast-import", "--quiet"], stdin=subprocess.PIPE) as importer:
        for number in range(COMMITS):
            importer.stdin.write(b"commit refs/heads/main\ncommitter A <a@example.invalid> %d +0000\ndata 0\n" % number)
            source = b"src/%d/%d.txt" % (number % 50, number % FILES)
            contents = {b"data.bin": os.urandom(megabytes * 10**6 // COMMITS), source: b"%d" % number}
            for name, content in contents.items():
                importer.stdin.write(b"M 100644 inline %s\ndata %d\n%s\n" % (name, len(content), content))


def megabytes_in(*folders):
    return round(sum(path.stat().st_size for each in folders for path in each.rglob("*") if path.is_file()) / 1e6, 2)


def timed(action, *arguments, **options):
    started = time.monotonic()
    action(*arguments, **options)
    return round(time.monotonic() - started, 2)


with scratch_home("workspaces") as folder:
    write_history(origin := folder / "origin.git", int(sys.argv[1]) if sys.argv[1:] else 300)
    repository = Repository(folder / "project/repo.git", Identity(name="A", email="a@example.invalid"))
    first_fetch = timed(repository.fetch, str(origin), "main", FORGE_BASE)
    base = repository.git("rev-parse", FORGE_BASE)
    seconds = [timed(repository.clone, folder / str(number), "task", base, "main", base) for number in range(CLONES)]
    report = {
        "history_mb": megabytes_in(origin),
        "first_fetch_seconds": first_fetch,
        "project_mb": megabytes_in(folder / "project"),
        "workspace_seconds": statistics.median(seconds),
        "workspace_git_mb": megabytes_in(folder / "0/.git"),
        "standalone_seconds": timed(repository.clone, folder / "copy", "task", base, "main", base, standalone=True),
        "standalone_git_mb": megabytes_in(folder / "copy/.git"),
    }
conclude(report, met=report["workspace_seconds"] < 1 and report["workspace_git_mb"] < 10)
