"""What `doctor` has a run worker do in place of a pass: open the store, reach the engine, and use a sandbox."""

import sys

from subsched_dagster import locks
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.runtime.worker_entry import TRIAL
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.kubernetes.cluster import in_a_job
from subsched_dagster.sandbox.probe import check_writing


def main(name: str) -> None:
    """Exit with the step that failed and its cure. The host has just done the same steps without a fault."""
    in_a_cluster = in_a_job()
    step = "open the store. " + (
        "Let a run's pod reach PostgreSQL"
        if in_a_cluster
        else "Keep SUBSCHED_HOME on a local disk that the engine can mount"
    )
    try:
        project = Project.named(Home.locate(), name)
        with project.store.write():
            pass
        if in_a_cluster:
            if not locks.is_held(project.home.lock(TRIAL)):
                sys.exit("It does not see the daemon's file lock. Use a volume whose locks hold across nodes.")
            step = "have a sandbox write to a workspace"
        else:
            step = "reach the engine through its socket. Let the socket's group read and write it"
            engine.connect().close()
            step = "have a sandbox write to a workspace. Keep SUBSCHED_HOME at a path that is the same for the engine"
        check_writing(project.sandbox, project.folder, owner_of(name, "-probe"))
    except (SubschedError, OSError) as error:
        sys.exit(f"It cannot {step}. The error was: {error}")
