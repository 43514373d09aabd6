"""Holds a grant and keeps the daemon up, for as long as `run` or `up` lives."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import InvalidInput, Outage, SubschedError
from subsched_dagster.loops.dispatching import settle
from subsched_dagster.loops.notifications.notifying import flush
from subsched_dagster.loops.status_comments import update_comments
from subsched_dagster.operations.grants import holding_grant
from subsched_dagster.operations.serving import Service
from subsched_dagster.project import Project
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.ui_address import UiAddress
from subsched_dagster.scheduling.grant import DEFAULT_POLL_SECONDS, Consents
from subsched_dagster.scheduling.project_state import BRIEF_OUTAGE
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import Unreachable
from subsched_dagster.store.outages import record_outage
from subsched_dagster.views.watching import Progress, watch_progress

_STOP_SECONDS = 20
_MENDING_SECONDS = 10


@dataclass(frozen=True)
class Patience:
    """How long a `run` waits, and how often it polls the forge."""

    watch: bool = False
    timeout: float | None = None
    poll_seconds: int = DEFAULT_POLL_SECONDS


@contextmanager
def drive(
    project: Project,
    selection: Selection | None,
    consents: Consents,
    patience: Patience,
    grant_id: str | None = None,
    holder: str = "run",
) -> Iterator[Iterator[Progress]]:
    """Hold a grant, and yield progress until nothing can move.

    At the timeout the grant ends, and running work finishes. A caller that names the grant can `reselect` it.
    """
    daemon = Daemon(project.home, project.store)
    deadline = time.monotonic() + (patience.timeout or float("inf"))

    def until_done(grant: ExitStack, grant_id: str) -> Iterator[Progress]:
        valid_at = seen_at = time.monotonic()
        for progress in updates:
            yield progress
            if progress.blind:
                if not patience.watch and time.monotonic() - seen_at > BRIEF_OUTAGE.total_seconds():
                    raise SubschedError(progress.problem)
                continue
            seen_at = time.monotonic()
            late = time.monotonic() > deadline
            if late:
                grant.close()
            if not progress.problem or progress.running:
                valid_at = time.monotonic()
            elif not patience.watch and time.monotonic() - valid_at > _MENDING_SECONDS:
                raise InvalidInput(progress.problem)
            lapsed = grant_id not in progress.grants  # while the machine slept; it is about to be renewed
            if not (progress.running if late else lapsed or progress.can_move(watch=patience.watch)):
                _sign_off(project)
                yield next(updates)
                return
            with suppress(Unreachable):
                daemon.ensure(project.name)

    updates = watch_progress(project, selection, _last_event(project.store), grant_id)
    with daemon.in_use(), _awaiting_stops(project.store), ExitStack() as grant:
        held = grant.enter_context(holding_grant(project, holder, consents, selection, patience.poll_seconds, grant_id))
        yield until_done(grant, held.id)


@contextmanager
def serve(
    project: Project, selection: Selection | None, consents: Consents, address: UiAddress, poll_seconds: int
) -> Iterator[Iterator[Progress]]:
    """Hold a grant, keep the UI up, and yield progress for ever."""
    daemon = Daemon(project.home, project.store)

    def for_ever() -> Iterator[Progress]:
        service = Service(project.home, project.store, daemon, ui, project.name)
        for progress in updates:
            yield progress  # which says when the database is away
            service.tend()

    updates = watch_progress(project, selection, _last_event(project.store))
    with (
        daemon.in_use(),
        _awaiting_stops(project.store),
        daemon.serving_ui(address) as ui,
        holding_grant(project, "up", consents, selection, poll_seconds),
    ):
        yield for_ever()


def _sign_off(project: Project) -> None:
    """Do what the sensors would do at their next tick, which the daemon may not live to see."""
    settle(project)
    with suppress(Outage):
        update_comments(project)
    flush(project)


def _last_event(store: Store) -> int:
    with store.read() as ledger:
        return ledger.last_event_id()


@contextmanager
def _awaiting_stops(store: Store) -> Iterator[None]:
    """On leaving, wait a while for the passes that have been told to stop."""
    try:
        yield
    finally:
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            with store.read() as ledger:
                if not any(task.claim and task.claim.stop for task in ledger.claimed_tasks()):
                    break
            time.sleep(0.2)


def outlasting_outages(project: Project, action: Callable[[], list[str]], tell: Callable[[str], None]) -> list[str]:
    """Return the result of `action`, trying it again for as long as an outage is a brief one."""
    while True:
        try:
            return action()
        except Outage as outage:
            record_outage(project.store, project.name, outage, polling=True)
            with project.store.read() as ledger:
                down = ledger.project(project.name).downtimes[outage.service]
            if not down.brief:
                raise
            seconds = max((down.until - ledger.now).total_seconds(), 0)
            tell(f"{outage}; trying again in {seconds:.0f} s, and for {BRIEF_OUTAGE.seconds // 60} minutes at most")
            time.sleep(seconds)
