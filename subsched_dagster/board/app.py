"""The board's routes, and how it is joined with Dagster's UI."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from subsched_dagster.board import live, orders, pages, signing_in
from subsched_dagster.board.site import Site
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.runtime.ui_address import BOARD, UiAddress
from subsched_dagster.runtime.ui_guard import Guard
from subsched_dagster.runtime.ui_hosts import listed_hosts

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {"content-security-policy": _POLICY, "x-content-type-options": "nosniff", "referrer-policy": "same-origin"}
_ROUTES = [
    Route("/", pages.inbox),
    Route("/tasks", pages.tasks),
    Route("/graph", pages.graph),
    Route("/quota", pages.quota),
    Route("/night", pages.night),
    Route("/lineage", pages.lineage),
    Route("/changes", live.changes),
    Route("/projects/{project}/tasks/{key}", pages.task),
    Route("/projects/{project}/tasks/{key}/{verb}", orders.order, methods=["POST"]),
    Route("/projects/{project}/{verb}", orders.order, methods=["POST"]),
    Route("/sign-in", signing_in.sign_in),
    Route("/sessions", signing_in.sessions),
    Route("/sessions/{id}/revoke", signing_in.revoke, methods=["POST"]),
    Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
]


@contextmanager
def whole_ui(home: Home, address: UiAddress, dagster: ASGIApp) -> Iterator[ASGIApp]:
    """Yield the board under /board/ and Dagster's app everywhere else, behind the guard and any sign-in."""
    site = Site(home, address.login)
    board = Starlette(
        routes=[Route(BOARD, lambda _: RedirectResponse(f"{BOARD}/")), Mount(BOARD, routes=_ROUTES)],
        exception_handlers={HTTPException: pages.not_found, SubschedError: pages.trouble},
    )
    board.state.site = site

    async def both(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        if scope["type"] == "http" and f"{scope['path']}/".startswith(f"{BOARD}/"):
            await board(scope, receive, send_with_policy)
        else:
            await dagster(scope, receive, send)

    with site.surveyor.keeping_ready():
        if address.login:
            names = {*listed_hosts(), address.host.lower(), urlsplit(address.origin).hostname or ""}
            yield Guard(signing_in.SignInWall(both, site), names, any_address=True)
        else:
            yield Guard(both, listed_hosts())
