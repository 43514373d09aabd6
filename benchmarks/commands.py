"""Times `--help`, `status`, `metrics` and `explain` at 5,000 tasks, as a ratio to agent-scheduler 0.6.1.

Usage: python -m benchmarks.commands PATH

PATH is the `agent-scheduler` program of that release, in a virtual environment of its own (it needs Python 3.12).
Both programs get the same queue: subsched imports the other's file. They take turns, so that a busy machine slows both.
Each figure is the median of whole processes. The exit code is 1 if a ratio of processor times misses its target.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.scratch import conclude, scratch_home
from tests.rig.site import git

TASKS, CHAIN, TRIALS = 5000, 50, 5
MERGED_OF_A_CHAIN = {"nothing merged": 0, "half merged": CHAIN // 2}
TARGETS = {"--help": 1.0, "status": 0.5, "metrics": 2.0, "explain": 2.5}
# Both programs accept these, and then find the first tasks able to start. No container is run.
IMAGE = "unused@sha256:" + "0" * 64
ISOLATION = {"backend": "container", "image": IMAGE, "proxy_image": IMAGE, "network": "n", "proxy_url": "http://p:3128"}


def old_task(number, merged):
    """Return an issue as agent-scheduler stores it. Each needs the one before it in its chain."""
    place = (number - 1) % CHAIN
    task = {
        "task_id": f"github-{number}",
        "issue_number": number,
        "title": f"Task {number}",
        "description": f"Add feature {number}, with a test.",
        "labels": ["ai-ready"],
        "attempt": 0,
        "dependencies": [number - 1] if place else [],
        "status": "READY" if place == merged else "WAITING_DEPENDENCY",
    }
    done = {"status": "COMPLETE", "pr": TASKS + number, "completion_kind": "merged", "attempt": 1}
    return task | done if place < merged else task


def make_repository(root, merged):
    git(root.parent, "init", "-q", "-b", "main", root)
    tasks = [old_task(number, merged) for number in range(1, TASKS + 1)]
    state = {"schema_version": 1, "revision": 1, "paused": False, "capacities": [], "tasks": tasks}
    (root / ".ai").mkdir()
    (root / ".ai/scheduler.json").write_text(json.dumps(state, indent=2))
    (root / "subsched.yaml").write_text(json.dumps({"isolation": ISOLATION}))


def timed(argv, root):
    """Return the processor time and the wall time of a command, in seconds."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(argv, cwd=root, stdout=subprocess.DEVNULL, check=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def compare(words, original, root):
    # This repository has a package `subsched` too, which PYTHONPATH would put in place of the original's.
    programs = [sys.executable, "-m", "subsched_dagster"], ["env", "-u", "PYTHONPATH", original]
    # The first trial compiles the modules and imports the queue, so it does not count.
    _, *trials = ([timed([*program, *words], root) for program in programs] for _ in range(TRIALS + 1))
    figures = {}
    for index, clock in enumerate(["processor", "wall"]):
        ours, theirs = (median(trial[index] for trial in side) for side in zip(*trials, strict=True))
        figures[clock] = {"subsched": round(ours, 2), "original": round(theirs, 2), "ratio": round(ours / theirs, 2)}
    return figures


def main():
    original, report, met = Path(sys.argv[1]).absolute(), {}, True
    with scratch_home("commands") as folder:
        for queue, merged in MERGED_OF_A_CHAIN.items():
            make_repository(root := folder / f"app-{merged}", merged)
            ready, waiting = str(merged + 1), str(TASKS // 2)  # a task that could start takes the most explaining
            for words in (["--help"], ["status"], ["metrics"], ["explain", ready], ["explain", waiting]):
                figures = report[f"{queue}: {' '.join(words)}"] = compare(words, original, root)
                met &= figures["processor"]["ratio"] <= TARGETS[words[0]]
    conclude(report, met=met)


if __name__ == "__main__":
    main()
