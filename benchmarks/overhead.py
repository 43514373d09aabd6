"""Measures what the daemon adds to a graph of shell tasks. Linux only. It exits 1 if a target is missed.

Usage: python -m benchmarks.overhead MANIFEST [--seconds 10] [--jobs 4]

Only the manifest's graph is used. Each task sleeps and writes a file, first under `make` and then under `subsched run`,
which also gates and delivers the file. Both are timed as whole processes, so the daemon's start and end are included.
As `make` has no waves, `waves.gate` is `eager`. The home has had one earlier run, so Dagster's storage exists.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

from benchmarks.scratch import conclude, scratch_home
from tests.rig.site import Site

MAX_RATIO, MAX_START_SECONDS = 1.15, 2


def time_make(folder, graph, options):
    rules = [f"{key}: {' '.join(needs)}\n\t@sleep {options.seconds}; touch $@" for key, needs in graph.items()]
    folder.mkdir()
    (folder / "Makefile").write_text("\n".join([f"all: {' '.join(graph)}", *rules, ""]))
    started = time.monotonic()
    subprocess.run(["make", f"-j{options.jobs}"], cwd=folder, check=True)
    return time.monotonic() - started


def use_home(folder):
    with redirect_stdout(sys.stderr), Site(folder, name="earlier") as site:
        site.start("run", "--manifest", site.manifest({"id": "a", "command": "true"}), "--allow-native").wait()


def time_subsched(site, graph, options):
    """Each task first copies the kernel's account of its parent, which is the run's worker."""
    site.configure(execution={"concurrency": options.jobs}, waves={"gate": "eager"})
    for key in graph:
        script = f"cat /proc/$1/stat > {site.scratch}/{key}.stat; sleep {options.seconds}; touch {key}"
        (site.scratch / f"{key}.sh").write_text(script)
    tasks = [
        {"id": key, "depends_on": needs, "command": f"sh {site.scratch}/{key}.sh $PPID", "outputs": [key]}
        for key, needs in graph.items()
    ]
    started = time.monotonic()
    with redirect_stdout(sys.stderr), site:
        site.start("run", "--manifest", site.manifest(*tasks), "--allow-native").wait()
        return time.monotonic() - started


def start_seconds(stat):
    """Return the processor time that a worker and its finished children had used when the task's command began."""
    name, _, fields = stat.read_text().rpartition(")")
    assert "python" in name, f"{name} is no worker"
    return sum(map(int, fields.split()[11:15])) / os.sysconf("SC_CLK_TCK")


def pass_seconds(site):
    """Return the median time from each step of a pass to the next."""

    def first(kind):
        return {event.key: event.at for event in reversed(site.events(kind))}

    def between(earlier, later):
        return round(median((later[key] - earlier[key]).total_seconds() for key in later), 2)

    dispatched, started, completed = first("dispatched"), first("started"), first("completed")
    # A dispatch follows the delivery that made room for it or freed it. The first ones follow none.
    freed = {key: max((end for end in completed.values() if end < at), default=None) for key, at in dispatched.items()}
    return {
        "delivery_to_dispatch": between(freed, {key: at for key, at in dispatched.items() if freed[key]}),
        "dispatch_to_first_stage": between(dispatched, started),
        "first_stage_to_delivery": between(started, completed),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_args()
    graph = {task["id"]: task.get("depends_on", []) for task in json.loads(options.manifest.read_text())["tasks"]}
    with scratch_home("overhead") as folder:
        use_home(folder)
        site = Site(folder)
        make, subsched = time_make(folder / "make", graph, options), time_subsched(site, graph, options)
        assert site.statuses() == dict.fromkeys(graph, "COMPLETE")
        start = median(map(start_seconds, site.scratch.glob("*.stat")))
        report = {
            "tasks": len(graph),
            "make_seconds": round(make, 1),
            "subsched_seconds": round(subsched, 1),
            "ratio": round(subsched / make, 2),
            "processor_seconds_to_start_a_run": round(start, 2),
            "median_seconds": pass_seconds(site),
        }
        conclude(report, met=subsched / make <= MAX_RATIO and start <= MAX_START_SECONDS)


if __name__ == "__main__":
    main()
