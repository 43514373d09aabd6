"""Finds the workspaces of complete tasks that the daemon has yet to look at, without running git."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen

from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store.database import Store

TIDYING = "subsched_dagster.operations.upkeep.tidying"
"""The program that removes them. It is a process of its own, as it waits for sandboxes and for git."""
CHECK_SECONDS, RETRY_SECONDS, LOOK_AGAIN_SECONDS = 10, 600, 3600
AFTER_AN_OUTAGE_SECONDS = 120
FINISHING_SECONDS = 30


class Tidier:
    """Starts that program whenever it has work, one at a time."""

    def __init__(self, home: Home, store: Store, env: Mapping[str, str]) -> None:
        self._home, self._store, self._env = home, store, env
        self._stack, self._checked_at = ExitStack(), time.monotonic() - CHECK_SECONDS
        self._process: Popen[bytes] | None = None

    def tend(self) -> None:
        code = self._process.poll() if self._process else 0
        if code is None or time.monotonic() - self._checked_at < (RETRY_SECONDS if code else CHECK_SECONDS):
            return
        self.close()
        self._checked_at, self._process = time.monotonic(), None
        if projects_with_due_tasks(self._home, self._store) or any(self._home.path.glob("projects/*/fenced/*.old")):
            tidying = tethered([sys.executable, "-m", TIDYING], FINISHING_SECONDS, env=self._env)
            self._process = self._stack.enter_context(tidying)

    def close(self) -> None:
        self._stack.close()


def due_tasks(project: Project) -> list[Task]:
    """Return the complete tasks that still have a workspace, except those that were looked at lately."""
    keys = [folder.name for folder in project.folder.glob("workspaces/*") if _is_due(project, folder.name)]
    with project.store.read() as ledger:
        tasks = [ledger.find_task(project.name, key) for key in keys]
    return [task for task in tasks if task and task.complete and not task.claim]


def projects_with_due_tasks(home: Home, store: Store) -> list[Project]:
    with store.read() as ledger:
        projects = [Project(home, store, checkout) for checkout in ledger.projects()]
    return [project for project in projects if due_tasks(project)]


def mark_of(project: Project, key: str) -> Path:
    """Return the file whose time says when a task's workspace was last looked at, and kept."""
    return project.workspace(key).path.with_name("kept")


def note_kept(project: Project, key: str, *, for_now: bool) -> None:
    """Put off the next look at a workspace: for an hour, or after an outage only briefly."""
    (mark := mark_of(project, key)).touch()
    if for_now:
        os.utime(mark, (earlier := time.time() - LOOK_AGAIN_SECONDS + AFTER_AN_OUTAGE_SECONDS, earlier))


def _is_due(project: Project, key: str) -> bool:
    workspace = project.workspace(key)
    with suppress(OSError):
        if time.time() - mark_of(project, key).stat().st_mtime < LOOK_AGAIN_SECONDS:
            return False
    return workspace.path.exists() or workspace.discarded.exists()
