"""Keeps a loop going when it fails for one task, or when the token may not make one kind of request.

A **trouble** is what a loop could not do for one task, and why. It shows in that task's status until a turn succeeds.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from sqlalchemy.exc import SQLAlchemyError

from subsched_dagster.errors import InvalidInput, Outage, SubschedError, is_disk_full
from subsched_dagster.forges.base import NotFound
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import StoreError
from subsched_dagster.text import display, one_line

Found = TypeVar("Found")
_log = logging.getLogger(__name__)


class Troubles:
    """Collects the failures of one kind of work in one tick. Each is shown as "cannot `what`: why"."""

    def __init__(self, project: Project, what: str) -> None:
        self._project, self.what = project, what
        self.reasons: dict[str, str] = {}
        """By task key."""

    @contextmanager
    def isolating(self, key: str) -> Iterator[None]:
        """Make an error inside this task's trouble, and go on. One that no task causes is raised, to end the tick."""
        try:
            yield
        except Exception as error:
            if self._is_shared(error):
                raise
            if not isinstance(error, SubschedError):
                _log.exception("%s: %s: cannot %s", self._project.name, display(key), self.what)
                self.reasons[key] = f"{type(error).__name__}: {one_line(str(error))}"
            elif not (isinstance(error, NotFound) and self._close_if_gone(key)):
                self.reasons[key] = str(error)

    def together(self, keys: Collection[str], action: Callable[[Collection[str]], object]) -> None:
        """Do `action` for all the keys in one call. If that fails, do it for each alone, to find whose fault it is."""
        try:
            action(keys)
        except Exception as error:
            if self._is_shared(error) or not keys:
                raise
            for key in keys:
                with self.isolating(key):
                    action([key])
            if self.reasons.keys().isdisjoint(keys):
                _log.exception("%s: cannot %s, though each task works alone", self._project.name, self.what)

    def store(self, known: Iterable[Task]) -> None:
        """Record the new troubles of these tasks, and clear those that have not come again."""
        for seen in known:
            if seen.followup.troubles.get(self.what) == (reason := self.reasons.get(seen.key)):
                continue
            with self._project.store.write() as ledger:
                task = ledger.task(seen.project, seen.key)
                troubles = {what: why for what, why in task.followup.troubles.items() if what != self.what}
                if reason is not None:
                    troubles[self.what] = reason
                    ledger.record(task.project, "trouble", f"cannot {self.what}: {reason}", task.key)
                ledger.save(task.following(troubles=troubles))

    def _is_shared(self, error: Exception) -> bool:
        """Say whether every task would meet this error: the forge is down, or the store or the settings are bad."""
        if isinstance(error, Outage):
            return not self._project.forge.is_isolated(error)
        if isinstance(error, OSError):
            return is_disk_full(error)
        return isinstance(error, StoreError | SQLAlchemyError | InvalidInput)

    def _close_if_gone(self, key: str) -> bool:
        """Store a deleted or transferred issue as closed, and say whether it was."""
        project = self._project
        with self.isolating(key), suppress(NotFound, Outage):
            if (spec := project.forge.tracker.refresh(project.task(key))).closed:
                with project.store.write() as ledger:
                    ledger.put_specs(project.name, {key: spec})
                return True
        return False


def for_each_task(
    project: Project, what: str, known: Iterable[Task], chosen: Iterable[Task], action: Callable[[Task], object]
) -> None:
    """Do `action` for each chosen task, whatever happens to the others. Then store the troubles of all the `known`."""
    troubles = Troubles(project, what)
    for task in chosen:
        with troubles.isolating(task.key):
            action(task)
    troubles.store(known)


def unless_forbidden(store: Store, project: str, what: str, action: Callable[[], Found]) -> Found | None:
    """Return what `action` finds, or None if the token may not make its requests.

    Such a token can still deliver work, so the refusal stops nothing, and is recorded once a day.
    """
    try:
        return action()
    except Outage as outage:
        if not outage.lasting:
            raise
        record_forbidden(store, project, what, str(outage))
        return None


def record_forbidden(store: Store, project: str, what: str, why: str) -> None:
    with store.write() as ledger:
        if ledger.memo(f"forbidden:{what}", project=project) != (today := f"{ledger.now:%F}"):
            ledger.put_memo(f"forbidden:{what}", today, project=project)
            ledger.record(project, "forbidden", f"cannot follow {what}: {why}")
