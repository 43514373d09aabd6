"""Tells the supervisor when the `backlog` location would draw something else."""

from contextlib import suppress
from pathlib import Path

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import for_showing
from subsched_dagster.project import Project
from subsched_dagster.scheduling.drawn import drawn_tasks, state_of
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.store.database import Store


class Drawing:
    """Returns the task graphs that the `backlog` location draws, for comparing with those that it has drawn.

    It plans again only after an event, or a change of grants or settings.
    """

    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._stamp: object = None
        self._graphs: object = None

    def __call__(self) -> object:
        with self._store.read() as ledger:
            states, last_event = ledger.projects(), ledger.last_event_id()
            grants = [grant.id for grant in ledger.grants() if grant.live(ledger.now)]
        stamp = last_event, grants, [(state.settings_file, _modified(state.settings_file)) for state in states]
        if stamp != self._stamp:
            self._graphs = [_graph(Project(self._home, self._store, state)) for state in states]
            self._stamp = stamp
        return self._graphs


def _graph(project: Project) -> object:
    """Return all that the backlog shows of a project, or none if it cannot be planned."""
    try:
        situation = for_showing(project)[0].situation()
        views = overview(situation)
    except InvalidInput:
        return None
    return [
        (
            view.task.spec.title,
            view.task.spec.url,
            view.task.pr and view.task.pr.url,
            state_of(view),
            view.reason,
            node.before,
            node.group,
            view.task.key,
        )
        for node in drawn_tasks(situation, views)
        if (view := node.view)
    ]


def _modified(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None
