"""Keeps a poll going when GitHub fails it for one task, or forbids one kind of request."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.workspace.git import GitError

Found = TypeVar("Found")


def for_each_task(
    project: Project, what: str, known: Iterable[Task], keys: Iterable[str], action: Callable[[str], object]
) -> None:
    """Do `action` for each key. A failure that is one task's own is shown as "cannot `what`" in that task's status."""
    failures = {}
    for key in keys:
        try:
            action(key)
        except (NotFound, Rejected, GitError, Outage) as error:
            if isinstance(error, Outage) and not project.forge.is_isolated(error):
                raise
            if not (isinstance(error, NotFound) and _has_vanished(project, key)):
                failures[key] = str(error)
    for task in known:
        if task.followup.troubles.get(what) != failures.get(task.key):
            _store(project, task.key, what, failures)


def unless_forbidden(project: Project, what: str, action: Callable[[], Found]) -> Found | None:
    """A token that may not do one of these things can still deliver work, so that is said once and stops nothing."""
    try:
        return action()
    except Outage as outage:
        if not outage.lasting:
            raise
        memo, message = f"forbidden:{what}", f"cannot follow {what}: {outage}"
        with project.store.write() as ledger:
            if ledger.memo(memo, project=project.name) != (today := f"{ledger.now:%F}"):
                ledger.put_memo(memo, today, project=project.name)
                ledger.record(project.name, "forbidden", message)
        return None


def _has_vanished(project: Project, key: str) -> bool:
    """An issue that has been deleted or transferred counts as closed."""
    with suppress(Outage):
        if (spec := project.forge.tracker.refresh(project.task(key))).closed:
            with project.store.write() as ledger:
                ledger.put_specs(project.name, {key: spec})
            return True
    return False


def _store(project: Project, key: str, what: str, failures: Mapping[str, str]) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        troubles = {other: why for other, why in task.followup.troubles.items() if other != what}
        if key in failures:
            troubles[what] = failures[key]
            ledger.record(project.name, "trouble", f"cannot {what}: {failures[key]}", key)
        ledger.save(task.following(troubles=troubles))
