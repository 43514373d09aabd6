"""Follows the daemon's work from outside. It decides nothing: the dispatch sensor is the only scheduler."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import InvalidInput
from subsched_dagster.project import Project, settings_of
from subsched_dagster.scheduling.execution import PROGRESS_EVENTS
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import is_train_due
from subsched_dagster.store.errors import Unreachable
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import display
from subsched_dagster.views.status import Outlook, outlook

_QUIET_REFRESH_SECONDS = 3


@dataclass(frozen=True)
class Progress:
    """The selected tasks at one moment, and the events since the last one."""

    events: list[Event]
    views: list[TaskView]
    grants: frozenset[str]
    """The ids of the grants that were live when the views were read."""
    outlook: Outlook
    problem: str | None
    """What is wrong with the settings now. Nothing starts until it is mended."""
    blind: bool = False
    """Whether the problem is that the store cannot be reached. The other fields are then as last seen."""
    full_disk: str | None = None
    train_is_due: bool = False
    awaits_base_ci: bool = False
    """CI is still to say whether the base works after a landing."""

    @property
    def outage(self) -> str | None:
        """The reason why a task waits for a service that is down, if one does."""
        return next((view.reason for view in self.views if view.wait and view.wait.outage), None)

    @property
    def running(self) -> bool:
        return any(view.task.claim for view in self.views)

    def can_move(self, *, watch: bool) -> bool:
        """Return whether any task runs or soon will. With `watch`, any wait with a known end counts too."""
        if self.train_is_due or (watch and self.awaits_base_ci):
            return True
        return any(view.moving or (watch and _ends_by_itself(view)) for view in self.views)


def _ends_by_itself(view: TaskView) -> bool:
    return view.wait is not None and view.wait.until is not None


def selected_views(situation: Situation, selection: Selection | None) -> list[TaskView]:
    """Return the views of the tasks that the selection, or else the settings, select."""
    chosen = selection or situation.settings.forge.selection
    return [view for view in overview(situation) if selects(chosen, view.task)]


def watch_progress(
    project: Project, selection: Selection | None, after: int, grant_id: str | None = None
) -> Iterator[Progress]:
    """Yield the progress twice a second, for ever, with the events whose ids are above `after`.

    With `grant_id`, the selection follows that grant's.
    """
    last = None
    while True:
        try:
            for last in _watch(project, selection, after, grant_id):
                after = last.events[-1].id if last.events else after
                yield last
        except Unreachable as error:
            if last is None:
                raise
            yield replace(last, events=[], problem=str(error), blind=True)
            time.sleep(0.5)


def _watch(project: Project, selection: Selection | None, after: int, grant_id: str | None) -> Iterator[Progress]:
    settings, refreshed = project.settings, float("-inf")
    while True:
        with project.store.read() as ledger:
            events = ledger.events(project.name, after)
            if events or time.monotonic() - refreshed > _QUIET_REFRESH_SECONDS:
                try:
                    settings, problem = settings_of(project.checkout), None
                except InvalidInput as error:
                    problem = str(error)
                situation = ledger.situation(project.name, settings)
                selection = next((grant.selection for grant in situation.grants if grant.id == grant_id), selection)
                every, grants = overview(situation), frozenset(grant.id for grant in situation.grants)
                views = [view for view in every if selects(selection or settings.forge.selection, view.task)]
                ahead, refreshed = outlook(situation, views), time.monotonic()
                is_due = not problem and is_train_due(situation, is_at_rest=not any(each.moving for each in every))
                awaits_ci = any(landing.has_ci for landing in situation.project.merging.watched)
        after = events[-1].id if events else after
        yield Progress(
            events,
            views,
            grants,
            ahead,
            problem,
            full_disk=situation.full_disk,
            train_is_due=is_due,
            awaits_base_ci=awaits_ci,
        )
        time.sleep(0.5)


def describe_event(event: Event) -> str | None:
    """Return an event in words for a person who follows the work, or None for one that is only bookkeeping."""
    if event.kind == "WAVE_STARTED":
        return f"wave {event.data['wave_index']} starts: {', '.join(map(display, event.data['wave_tasks'][:20]))}"
    if event.kind == "WAVE_COMPLETED":
        return f"wave {event.data['wave_index']} ends: {event.data['status']}"
    return None if event.kind in ("queued", "updated", "dispatched", "agent_call") else event.message


def progress_events(project: Project, *, follow: bool) -> Iterator[Event]:
    """Yield the project's progress events from the first. With `follow`, wait for more for ever."""
    after = 0
    while True:
        with project.store.read() as ledger:
            events = ledger.events(project.name, after, limit=1000)
        yield from (event for event in events if event.kind in PROGRESS_EVENTS)
        if events:
            after = events[-1].id
        elif follow:
            time.sleep(0.5)
        else:
            return
