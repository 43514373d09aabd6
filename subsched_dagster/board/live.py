"""Tells an open page, by server-sent events, that something has changed. The page then fetches itself again."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

import anyio
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from subsched_dagster import locks
from subsched_dagster.board.signing_in import is_admitted
from subsched_dagster.board.site import Site, site_of
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.sight import digest_of

LOOK_SECONDS = 0.4
CLOCK_SECONDS = 15
"""How often a page is fetched though nothing is stored, as times and waits move by themselves."""


async def changes(request: Request) -> Response:
    site = site_of(request)

    async def stamps() -> AsyncIterator[dict[str, str]]:
        last = None
        while is_admitted(site, request):
            if (stamp := await run_in_threadpool(stamp_of, site)) != last:
                yield {"data": (last := stamp)}
            await anyio.sleep(LOOK_SECONDS)
        yield {"data": "signed out"}

    return EventSourceResponse(stamps())


def stamp_of(site: Site) -> str:
    """Return a digest of all that the pages are derived from. It reads no task that is not running."""
    try:
        return digest_of(list(_sources(site)))
    except SubschedError as error:
        return digest_of(str(error))


def _sources(site: Site) -> Iterator[object]:
    yield time.monotonic() // CLOCK_SECONDS, locks.is_held(site.home.daemon_lock)
    with site.store.read() as ledger:
        yield ledger.last_event_id(), ledger.task_writes(), ledger.capacities()
        yield [grant.id for grant in ledger.grants() if grant.live(ledger.now)]
        for state in ledger.projects():
            yield (
                state.paused,
                state.downtimes,
                _saved(state.settings_file),
                _saved(site.home.kept_settings(state.name)),
            )
        for task in ledger.claimed_tasks():
            logs = site.home.project(task.project).glob(f"logs/{task.key}/{task.dispatches:04}-*.log")
            yield sorted(map(_saved, logs))


def _saved(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        return (found := path.stat()).st_mtime_ns, found.st_size
    return 0, 0
