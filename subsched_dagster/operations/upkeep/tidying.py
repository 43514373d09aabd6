"""What the daemon does unasked: removes delivered workspaces, and compacts the repositories that they came from."""

import logging
import os
import signal
from threading import Event

from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.operations.upkeep.pruning import ForNow, prune_workspace
from subsched_dagster.project import Project
from subsched_dagster.runtime import leftovers
from subsched_dagster.store.database import Store
from subsched_dagster.workspace import fencing

_log = logging.getLogger(__name__)
_stopping = Event()


def tidy(project: Project) -> None:
    """Remove the workspaces whose work has all been merged. A copy in the checkout is a person's, and stays."""
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name)
    removed = False
    for task in leftovers.due_tasks(project):
        if _stopping.is_set():
            return
        try:
            reason = prune_workspace(project, task, tasks)
        except (SubschedError, OSError) as error:
            reason = str(error)
        if reason:
            _log.warning("Keeping the workspace of %s in %s: %s", task.name, project.name, reason)
            leftovers.note_kept(project, task.key, for_now=isinstance(reason, ForNow))
        removed = removed or not reason
    if removed and not _stopping.is_set():
        project.repository.compact()


def main() -> None:
    os.nice(10)
    # It finishes the workspace in hand, so that no sandbox is left when the daemon has stopped.
    signal.signal(signal.SIGTERM, lambda *_: _stopping.set())
    home = Home.locate()
    for folder in home.path.glob("projects/*"):
        fencing.sweep(folder)
    for project in leftovers.projects_with_due_tasks(home, Store(home)):
        try:
            tidy(project)
        except (SubschedError, OSError) as error:
            _log.warning("Cannot tidy %s: %s", project.name, error)


if __name__ == "__main__":
    main()
