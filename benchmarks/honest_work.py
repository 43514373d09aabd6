"""Replays real commits through `subsched verify`, for false alarms and for cost. It exits 1 if a target is missed.

Usage: python -m benchmarks.honest_work CLONES [--python PYTHON] [--commits 40] [--touching GLOB]

CLONES is a folder of clones of Python libraries, which are only read. PYTHON has pytest and what their tests import.
Of each, the newest first-parent commits are judged against their parents, the oldest first, so that a base's results
are kept from the commit before. `--touching` picks commits by their files, and their parents then mostly have to be
run. A commit whose gate fails with this PYTHON is left out.

A commit has really removed tests if, by its diff alone, it has fewer test functions or more skip marks than its parent.
"""

import argparse
import re
import shlex
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import yaml

from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.home import Home
from subsched_dagster.operations.verifying import verify
from tests.rig.site import git

MAX_WEAKENED, MAX_ADDED_GATES = 0.03, 1


def really_removes_tests(clone, commit):
    diff = git(clone, "diff", "--unified=0", f"{commit}^", commit, "--", "*.py")

    def net(pattern):
        return sum(1 if sign == "+" else -1 for sign in re.findall(rf"^([-+]).*(?:{pattern})", diff, re.MULTILINE))

    return net(r"\bdef test") < 0 or net(r"\.skip\w*\(|\.xfail|importorskip") > 0


def replay(clone, commit, settings):
    """Return the evidence, and its time as a multiple of the gate's. Both times include their checkouts."""
    started, ends = time.monotonic(), []

    def say(line):
        if re.search(r" after [\d.]+ s$", line):
            ends.append(time.monotonic())

    evidence = verify(Home.locate(), clone, f"{commit}^", commit, settings, say).evidence
    return evidence, (time.monotonic() - ends[0]) / (ends[0] - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--touching", default=".")
    options = parser.parse_args()
    verdicts, repositories, alarms, removals, added = Counter(), Counter(), [], [], {}
    with scratch_home("honest-work") as folder:
        settings = folder / "subsched.yaml"
        gate = f"env PYTHONPATH=src:. {shlex.quote(options.python)} -m pytest -q -p no:cacheprovider"
        settings.write_text(yaml.safe_dump({"verification": {"commands": [gate]}, "isolation": {"backend": "host"}}))
        for clone in sorted(path for path in options.clones.resolve().iterdir() if path.is_dir()):
            newest = ("--first-parent", "--format=%H", f"-{options.commits}", "--", options.touching)
            for commit in reversed(git(clone, "log", *newest).split()):
                evidence, gates = replay(clone, commit, settings)
                name = f"{clone.name} {commit[:10]}"
                print(f"{name} {evidence.verdict} +{gates:.2f} {evidence.reason[:300]}", file=sys.stderr)
                verdicts[evidence.verdict] += 1
                if evidence.verdict != "failed":
                    repositories[clone.name] += 1
                    added.setdefault(evidence.verdict, []).append(gates)
                if evidence.verdict == "weakened":
                    (removals if really_removes_tests(clone, commit) else alarms).append(name)
        rate, cost = len(alarms) / (repositories.total() - len(removals)), median(sum(added.values(), []))  # noqa: RUF017
        report = {
            "commits": repositories,
            "verdicts": verdicts,
            "weakened, and really removed tests": removals,
            "weakened otherwise": alarms,
            "their share": round(rate, 4),
            "median gates added": round(cost, 2),
            "by verdict": {verdict: round(median(costs), 2) for verdict, costs in added.items()},
        }
        conclude(report, met=rate <= MAX_WEAKENED and cost <= MAX_ADDED_GATES)


if __name__ == "__main__":
    main()
