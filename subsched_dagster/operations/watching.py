"""Follows the daemon's work from outside. It decides nothing: the dispatch sensor is the only scheduler."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from subsched_dagster.config.github import Selection
from subsched_dagster.core.board import Board
from subsched_dagster.core.execution import PROGRESS_EVENTS
from subsched_dagster.core.grant import selects
from subsched_dagster.core.overview import Standing, overview
from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.operations.status import Outlook, outlook
from subsched_dagster.project import Project, settings_of
from subsched_dagster.store.errors import Unreachable
from subsched_dagster.store.ledger import Event

_QUIET_REFRESH_SECONDS = 3


@dataclass(frozen=True)
class Progress:
    events: list[Event]
    standings: list[Standing]
    grants: frozenset[str]
    """Those that were live when the standings were read."""
    outlook: Outlook
    problem: str | None
    """What is wrong with the settings now. Nothing starts until it is mended."""
    blind: bool = False
    """The problem is that the store cannot be reached, so the rest is as it was last seen."""
    full_disk: str | None = None

    @property
    def outage(self) -> str | None:
        return next((standing.reason for standing in self.standings if standing.wait and standing.wait.outage), None)

    @property
    def running(self) -> bool:
        return any(standing.task.claim for standing in self.standings)

    def can_move(self, *, watch: bool) -> bool:
        return any(standing.moving or (watch and _ends_by_itself(standing)) for standing in self.standings)


def _ends_by_itself(standing: Standing) -> bool:
    return standing.wait is not None and standing.wait.until is not None


def selected_standings(board: Board, selection: Selection | None) -> list[Standing]:
    chosen = selection or board.settings.github.selection
    return [standing for standing in overview(board) if selects(chosen, standing.task)]


def watch_progress(
    project: Project, selection: Selection | None, after: int, grant_id: str | None = None
) -> Iterator[Progress]:
    """Yields twice a second, for ever. The selection follows that of the named grant."""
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
        with project.read() as ledger:
            events = ledger.events(project.name, after)
            if events or time.monotonic() - refreshed > _QUIET_REFRESH_SECONDS:
                try:
                    settings, problem = settings_of(project.state), None
                except InvalidInput as error:
                    problem = str(error)
                board = ledger.board(project.name, settings)
                selection = next((grant.selection for grant in board.grants if grant.id == grant_id), selection)
                standings, grants = selected_standings(board, selection), frozenset(grant.id for grant in board.grants)
                ahead, refreshed = outlook(board, standings), time.monotonic()
        after = events[-1].id if events else after
        yield Progress(events, standings, grants, ahead, problem, full_disk=board.full_disk)
        time.sleep(0.5)


def progress_events(project: Project, *, follow: bool) -> Iterator[Event]:
    after = 0
    while True:
        with project.read() as ledger:
            events = ledger.events(project.name, after, limit=1000)
        yield from (event for event in events if event.kind in PROGRESS_EVENTS)
        if events:
            after = events[-1].id
        elif follow:
            time.sleep(0.5)
        else:
            return


def outlasting_outages(project: Project, action: Callable[[], list[str]], tell: Callable[[str], None]) -> list[str]:
    """Tries again for as long as the outage is a brief one."""
    while True:
        try:
            return action()
        except Outage as outage:
            project.suffer(outage, polling=True)
            with project.read() as ledger:
                down = ledger.project(project.name).downtimes[outage.service]
            if not down.brief:
                raise
            seconds = max((down.until - ledger.now).total_seconds(), 0)
            tell(f"{outage}; trying again in {seconds:.0f} s")
            time.sleep(seconds)
