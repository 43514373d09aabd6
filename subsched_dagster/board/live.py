"""Tells an open page, by server-sent events, that something has changed. The page then fetches itself again."""

from collections.abc import AsyncIterator

import anyio
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from subsched_dagster import locks
from subsched_dagster.board.signing_in import is_admitted
from subsched_dagster.board.site import Site, site_of
from subsched_dagster.board.surveying import saved
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.sight import digest_of

LOOK_SECONDS = 0.4


async def changes(request: Request) -> Response:
    site = site_of(request)

    async def stamps() -> AsyncIterator[dict[str, str]]:
        last = None
        while is_admitted(site, request):
            if (stamp := await run_in_threadpool(_stamp, site)) != last:
                yield {"data": (last := stamp)}
            await anyio.sleep(LOOK_SECONDS)
        yield {"data": "signed out"}

    return EventSourceResponse(stamps())


def _stamp(site: Site) -> str:
    """Return a digest of the surveys' sources, of the daemon's presence, and of the logs that are being written."""
    try:
        with site.surveyor.store.read() as ledger:
            folders = [site.home.project(task.project) / "logs" / task.key for task in ledger.claimed_tasks()]
        logs = sorted(saved(log) for folder in folders for log in folder.glob("*.log"))
        return digest_of((site.surveyor.stamp(), locks.is_held(site.home.daemon_lock), logs))
    except SubschedError as error:
        return digest_of(str(error))
