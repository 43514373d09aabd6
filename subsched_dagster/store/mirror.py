"""Keeps a file for each task with its latest state. Only a restore reads them, to catch up with its backup."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import select, tuple_

from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store import tables
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.store.sqlite import explained
from subsched_dagster.store.upgrading import task_from_0001


@contextmanager
def following(home: Home, ledger: Ledger) -> Iterator[None]:
    """Write the files of the tasks that a transaction changes. Its lock keeps the writers in order.

    A task that has changed has a new event, or a claim under which its stage notes what it has done.
    """
    events, tasks, run = tables.events.c, tables.tasks.c, ledger.connection.execute
    states = select(tasks.project, tasks.key, tasks.data)
    last_event, claimed = ledger.last_event_id(), set(run(states.filter_by(has_claim=True)))
    yield
    news = select(events.project, events.key).where(events.id > last_event)
    changed = {*run(states.filter_by(has_claim=True)), *run(states.where(tuple_(tasks.project, tasks.key).in_(news)))}
    try:
        _write(home, ledger, {(project, key): data for project, key, data in changed - claimed})
    except OSError as error:
        raise explained(home.store, error) from None


def _write(home: Home, ledger: Ledger, rows: Mapping[tuple[str, str], str]) -> None:
    for project in {project for project, _ in rows}:
        keep_project(home, ledger.project(project))
    for (project, key), data in rows.items():
        _replace(_folder(home, project) / "tasks" / f"{key}.json", data)


def keep_project(home: Home, state: ProjectState) -> None:
    (_folder(home, state.name) / "tasks").mkdir(parents=True, exist_ok=True)
    _replace(_folder(home, state.name) / "project.json", state.model_dump_json())


def exists(home: Home) -> bool:
    return any(home.path.glob("projects/*/mirror"))


def read(home: Home) -> Iterator[tuple[ProjectState, list[Task]]]:
    """Yield each project with its tasks. Files that were damaged along with the store are left out."""
    for file in sorted(home.path.glob("projects/*/mirror/project.json")):
        with suppress(OSError, ValidationError):
            yield ProjectState.model_validate_json(file.read_bytes()), list(_tasks(file.with_name("tasks")))


def _tasks(folder: Path) -> Iterator[Task]:
    for file in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            yield Task.model_validate(task_from_0001(json.loads(file.read_bytes())))


def _folder(home: Home, project: str) -> Path:
    return home.project(project) / "mirror"


def _replace(path: Path, text: str) -> None:
    draft = path.with_name("draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
