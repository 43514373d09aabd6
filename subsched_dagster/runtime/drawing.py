"""Tells the supervisor when the `backlog` location would draw something else."""

from contextlib import suppress
from pathlib import Path

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store


class Drawing:
    """Returns the task graphs that the `backlog` location draws, for comparing with those that it has drawn.

    It plans again only after an event or a change of settings.
    """

    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._stamp: object = None
        self._graphs: object = None

    def __call__(self) -> object:
        with self._store.read() as ledger:
            states, last_event = ledger.projects(), ledger.last_event_id()
        stamp = last_event, [(state.settings_file, _modified(state.settings_file)) for state in states]
        if stamp != self._stamp:
            self._graphs = [_graph(Project(self._home, self._store, state)) for state in states]
            self._stamp = stamp
        return self._graphs


def _graph(project: Project) -> object:
    """Return all that the backlog shows of a project, or none if it cannot be planned."""
    try:
        situation = project.situation()
        plan = situation.plan
    except InvalidInput:
        return None
    nodes = [
        (key, task.spec.title, task.spec.url, situation.wave_of(key), key in plan.held)
        for key, task in situation.tasks.items()
        if key in plan.nodes
    ]
    edges = {(before, key) for key, needs in plan.needs.items() for before in needs if before in plan.nodes}
    return nodes, edges | {(edge.before, edge.after) for edge in plan.edges}


def _modified(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None
