"""Times `status` on a large queue, and the way from a delivery to the next start.

Usage: python -m benchmarks.operating [status | handover]

`benchmarks.commands` compares the commands with agent-scheduler's.
"""

import subprocess
import sys
import time
from statistics import median

from benchmarks.scratch import scratch_home
from tests.rig.site import Site

TASKS, CHAIN = 5000, 12


def status(site):
    def timed(*flags):
        started = time.perf_counter()
        argv = [sys.executable, "-m", "subsched_dagster", "status", *flags]
        subprocess.run(argv, cwd=site.root, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    chains = [{"id": f"t{n}", "depends_on": [f"t{n - 1}"] * bool(n % 50)} for n in range(TASKS)]
    site.cli("run", "--dry-run", "--manifest", site.manifest(*chains))
    for flags in ([], ["--json"]):
        print(f"status {' '.join(flags)} at {TASKS:,} tasks: {median(timed(*flags) for _ in range(7)):.2f} s")
    steered, edited = [], []
    for number, command in enumerate(["pause", "resume"] * 2 + ["pause"], 2):
        site.cli(command)
        steered.append(timed())
        site.configure(execution={"concurrency": number})
        edited.append(timed())
    print(f"the first status after pause or resume: {median(steered):.2f} s")
    print(f"the first status after the settings have changed, with no daemon: {median(edited):.2f} s")


def handover(site):
    # Each takes a different time, so that the deliveries fall on every phase of the daemon's loop.
    tasks = [
        {"id": f"t{n}", "command": f"sleep {n * 5 / CHAIN:.2f}; touch t{n}", "depends_on": [f"t{n - 1}"] * bool(n)}
        for n in range(CHAIN + 1)
    ]
    site.start("run", "--manifest", site.manifest(*tasks), "--allow-native").wait()
    delivered = {event.key: event.at for event in site.events("completed")}
    started = {event.key: event.at for event in reversed(site.events("started"))}
    gaps = [(started[f"t{n + 1}"] - delivered[f"t{n}"]).total_seconds() for n in range(CHAIN)]
    print(f"from a delivery to the dependent's first stage: median {median(gaps):.1f} s, worst {max(gaps):.1f} s")


for name, measure in {"status": status, "handover": handover}.items():
    if name in sys.argv[1:] or not sys.argv[1:]:
        with scratch_home(name) as folder:
            measure(Site(folder))
