"""Measures a dispatch tick with and without a long history. It exits 1 if the tick grows with the history.

Usage: python -m benchmarks.tick

Three projects have the same 50 waiting tasks. Their finished tasks number none, the 100 from which durations are
estimated, and 10,000; the last 30 are from the latest night. The projects take turns.
"""

import time
from datetime import UTC, datetime, timedelta
from statistics import median

from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.dispatching import reserve_next
from subsched_dagster.project import Project
from subsched_dagster.scheduling.horizon import RECENT_TASKS
from subsched_dagster.scheduling.project_state import ExecutionProgress
from tests.rig.site import Site

WAITING, FINISHED, LAST_NIGHT, TICKS = 50, 10_000, 30, 200
NOISE = 1.1


def fill(site, finished):
    now, project = datetime.now(UTC), site.project
    spec = Spec(source="manifest", title="A task", body="Some text. " * 50)
    with project.store.write() as ledger:
        for number in range(finished):
            at = now - timedelta(minutes=finished - number)
            ledger.save(Task(project=project.name, key=f"old-{number}", spec=spec, stage=None, finished_at=at))
        last_night = ExecutionProgress(started_at=now - timedelta(minutes=LAST_NIGHT))
        ledger.put_project(ledger.project(project.name).but(execution=last_night))
        chain = {f"new-{number}": spec.but(depends_on=(f"new-{number - 1}",)) for number in range(1, WAITING)}
        ledger.put_specs(project.name, {"new-0": spec, **chain})
    return project


def tick_ms(project):
    started = time.process_time()
    assert "no grant" in reserve_next(Project.named(project.home, project.name, project.store))
    return (time.process_time() - started) * 1000


def main():
    with scratch_home("tick") as folder:
        projects = {count: fill(Site(folder, name=f"with{count}"), count) for count in (0, RECENT_TASKS, FINISHED)}
        rounds = [{count: tick_ms(project) for count, project in projects.items()} for _ in range(TICKS)]
        ms = {count: round(median(each[count] for each in rounds), 1) for count in projects}
        conclude({"ms_by_finished_tasks": ms}, met=ms[FINISHED] <= ms[RECENT_TASKS] * NOISE)


if __name__ == "__main__":
    main()
