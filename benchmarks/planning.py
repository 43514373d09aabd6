"""Measures planning and dispatch. Usage: planning.py [FOLDER of manifests with real durations]"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.manifest import load_manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.specs import manifest_specs
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.grant import Consents, Grant
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.workspace.tree import Tree

SLOTS, TRIALS = 4, 3


def plan(manifest, *flags):
    """The plan, and the whole process's seconds and peak megabytes."""
    argv = [sys.executable, "-m", "subsched_dagster", "plan", "--json", "--manifest", manifest.resolve(), *flags]
    started = time.monotonic()
    process = subprocess.Popen(argv, stdout=subprocess.PIPE, cwd=tempfile.gettempdir())
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    assert status == 0
    return json.loads(output), seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def makespans(folder):
    for gate in ("eager", "adaptive", "strict"):
        ratios = []
        for manifest in sorted(folder.glob("*.json")):
            made = plan(manifest, "--slots", str(SLOTS), "--gate", gate)[0]
            lengths = {task.id: task.estimated_duration_ms for task in load_manifest(manifest).tasks}
            bound = max(sum(lengths[key] for key in made["critical_path_task_ids"]), sum(lengths.values()) / SLOTS)
            ratios.append(made["estimated_duration_ms"] / bound)
        print(f"{gate}: mean makespan over the bound {statistics.mean(ratios):.3f}, worst {max(ratios):.3f}")


def generate(path, count):
    """Each task depends on five earlier ones, and writes a file that no other does."""
    chance = random.Random(count)
    tasks = [
        {
            "id": f"t{number}",
            "depends_on": [f"t{before}" for before in chance.sample(range(number), min(number, 5))],
            "outputs": [f"out/{number}.txt"],
            "estimated_duration_ms": chance.randrange(1000, 600_000),
        }
        for number in range(count)
    ]
    path.write_text(json.dumps({"tasks": tasks}))
    return path


def decision(manifest):
    specs = manifest_specs(load_manifest(manifest), Tree.first_of(manifest.parent), {})
    tasks = {key: Task(project="p", key=key, spec=spec) for key, spec in specs.items()}
    settings = Settings(
        agents={"a": {"command": ["true"]}}, isolation={"backend": "host"}, execution={"concurrency": SLOTS}
    )
    selection = Selection(mode="manifest", keys=frozenset(tasks))
    grant = Grant(id="g", project="p", holder="run", consents=Consents(native=True), selection=selection)
    state = ProjectState(name="p", root=manifest.parent, git_dir=manifest.parent)
    for name in ("with a new plan", "with the plan unchanged"):
        seconds = []
        for trial in range(TRIALS):
            if name == "with a new plan":
                tasks["t0"] = tasks["t0"].but(spec=tasks["t0"].spec.but(priority=trial))
            started = time.monotonic()
            assert decide(Situation(state, settings, tasks, [grant], {}, datetime.now(UTC))).dispatches
            seconds.append(time.monotonic() - started)
        print(f"one dispatch decision at {len(tasks):,} tasks, {name}: {statistics.median(seconds):.2f} s")


if sys.argv[1:]:
    makespans(Path(sys.argv[1]))
with tempfile.TemporaryDirectory() as scratch:
    for count in (1000, 10_000):
        manifest = generate(Path(scratch, "tasks.json"), count)
        runs = [plan(manifest) for _ in range(TRIALS)]
        seconds, edges = statistics.median(run[1] for run in runs), len(runs[0][0]["dependency_graph"])
        print(f"plan --json, {count:,} tasks, {edges:,} edges: {seconds:.2f} s, {max(run[2] for run in runs):.0f} MB")
    decision(manifest)
