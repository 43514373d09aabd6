"""Moves tasks to the head of the queue, which is what launching a node of the backlog in the UI does."""

from collections.abc import Collection

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.graph.model import key_order
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.stages import PASS_STAGES
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.queueing import queue_issues
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.text import display


def put_first(project: Project, keys: Collection[str], *, read_forge: bool = True) -> list[str]:
    """Put tasks, and all that they still need, at the head of the queue. Return lines for the operator.

    Without `read_forge`, a needed issue that is not queued stays so.
    """
    for key in keys:
        project.task(key)  # refuses an unknown one
    lines = _queue_missing_issues(project, keys) if read_forge else []
    with project.store.write() as ledger:
        situation = ledger.situation(project.name, project.settings)
        wanted = [key for key in _with_ancestors(situation, keys) if key in situation.tasks]
        queued = {key for key in wanted if _request(ledger, situation, situation.tasks[key])}
    situation = project.situation()
    waits = {view.task.key: view.wait for view in overview(situation)}
    for key in wanted:
        task, wait = situation.tasks[key], waits.get(key)
        if task.complete:
            lines.append(f"{task.name} is already delivered")
        elif task.claim:
            lines.append(f"{task.name} is running")
        elif key in queued and task.needs_human and wait:
            lines.append(f"{task.name} goes first once you have dealt with it: {wait.reason}")
        elif key in queued:
            lines.append(f"{task.name} is queued" + (f", and cannot start yet: {wait.reason}" if wait else ""))
        else:
            lines.append(f"{task.name} is not queued" + (f": {wait.reason}" if wait else ""))
    return lines


def _with_ancestors(situation: Situation, keys: Collection[str]) -> list[str]:
    """Return these keys and those of all the open work that they need, even outside the queue.

    A task that only goes first, for a shared file's sake, is not needed.
    """

    def is_open(key: str) -> bool:
        task = situation.tasks.get(key)
        return not (task.complete or task.spec.closed) if task else key not in situation.project.closed_refs

    found, unseen = set(keys), list(keys)
    while unseen:
        if (task := situation.tasks.get(unseen.pop())) and is_open(task.key):
            needs = set(situation.plan.needs[task.key]) - found - task.spec.closed_blockers.keys()
            unseen += (more := list(filter(is_open, needs)))
            found.update(more)
    return sorted(found, key=key_order)


def _queue_missing_issues(project: Project, keys: Collection[str]) -> list[str]:
    """Queue the needed issues that are not queued yet, in rounds, as each one that is read may name more."""
    lines: list[str] = []
    asked: set[str] = set()
    while True:
        situation = project.situation()
        outside = [key for key in _with_ancestors(situation, keys) if key.isdecimal() and key not in situation.tasks]
        if not (missing := [key for key in outside if key not in asked]):
            return lines
        asked.update(missing)
        for key in missing:
            try:
                lines += queue_issues(project, Selection(mode="list", keys=frozenset({key})), revive=False)
            except Outage as outage:
                return [*lines, f"{display(key)} could not be read, so launch again later: {outage}"]
            except SubschedError as error:
                lines.append(str(error))


def _request(ledger: Ledger, situation: Situation, task: Task) -> bool:
    """Mark a task to go first, and end its cancellation. Return whether it now waits for a pass."""
    if task.complete or task.spec.closed or (task.is_issue and situation.settings.forge.excluding(task.spec.labels)):
        return False
    if task.cancelled:
        task = ledger.apply(steering.uncancel(task, situation.settings))
    if task.stage in PASS_STAGES and not task.requested:
        ledger.apply(steering.requested(task))
    return task.stage in PASS_STAGES
