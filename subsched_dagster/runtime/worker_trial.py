"""What `doctor` has a run worker do in place of a pass: open the store, reach the engine, and use a sandbox."""

import sys

from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.probe import check_writing


def main(name: str) -> None:
    """Exit with the step that failed and its cure. The host has just done the same steps without a fault."""
    step = "open the store. Keep SUBSCHED_HOME on a local disk that the engine can mount"
    try:
        project = Project.named(Home.locate(), name)
        with project.store.write():
            pass
        step = "reach the engine through its socket. Let the socket's group read and write it"
        engine.connect().close()
        step = "have a sandbox write to a workspace. Keep SUBSCHED_HOME at a path that is the same for the engine"
        check_writing(project.sandbox, project.folder, owner_of(name, "-probe"))
    except (SubschedError, OSError) as error:
        sys.exit(f"It cannot {step}. The error was: {error}")
