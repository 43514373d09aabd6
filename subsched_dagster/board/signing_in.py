"""The sign-in that `--login` puts before the board and Dagster's UI."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from subsched_dagster.board.orders import reply
from subsched_dagster.board.rendering import render
from subsched_dagster.board.site import Site, site_of
from subsched_dagster.errors import SubschedError
from subsched_dagster.runtime.sessions import SESSION_LASTS, SIGN_IN_PATH, Session
from subsched_dagster.runtime.ui_address import BOARD

_HOW = "Run `subsched sessions link` on the machine that serves this, and open the link or scan its code."
_OPEN_TO_ALL = (SIGN_IN_PATH, f"{BOARD}/static/board.css", f"{BOARD}/static/icon.svg")


class SignInWall:
    """Lets only a browser with a session through. A socket that is open is closed once its session has ended."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope["type"] == "http" and scope["path"] in _OPEN_TO_ALL):
            await self._app(scope, receive, send)
        elif is_admitted(self._site, HTTPConnection(scope)):
            is_socket = scope["type"] == "websocket"
            await (self._watch_socket if is_socket else self._app)(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # the server answers 403
        else:
            await render(Request(scope), "notice", 401, title="Sign in", text=_HOW, is_bare=True)(scope, receive, send)

    async def _watch_socket(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = True

        async def may_go_on() -> bool:
            nonlocal is_open
            if is_open and not is_admitted(self._site, HTTPConnection(scope)):
                is_open = False
                await send({"type": "websocket.close", "code": 1008})
            return is_open

        async def checked_receive() -> Message:
            message = await receive()
            is_over = message["type"] == "websocket.disconnect"
            return message if is_over or await may_go_on() else {"type": "websocket.disconnect", "code": 1008}

        async def checked_send(message: Message) -> None:
            if await may_go_on():
                await send(message)

        await self._app(scope, checked_receive, checked_send)


def is_admitted(site: Site, connection: HTTPConnection) -> bool:
    return not site.login or _session(site, connection) is not None


def sign_in(request: Request) -> Response:
    site, onward = site_of(request), RedirectResponse(f"{BOARD}/", 303)
    if request.method == "HEAD" or is_admitted(site, request):  # neither uses the link up
        return onward
    if not (
        secret := site.sessions.sign_in(request.query_params.get("code", ""), request.headers.get("user-agent", ""))
    ):
        return render(request, "notice", 401, title="This link is used up, or too old", text=_HOW, is_bare=True)
    is_tls = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # Lax, so that a link in a notification opens signed in. The guard refuses other sites' forms.
    onward.set_cookie(
        _cookie(site), secret, int(SESSION_LASTS.total_seconds()), secure=is_tls, httponly=True, samesite="lax"
    )
    return onward


def sessions(request: Request) -> Response:
    site = site_of(request)
    return render(request, "sessions", 200, sessions=site.sessions.listed(), own=_session(site, request), is_live=True)


async def revoke(request: Request) -> Response:
    try:
        await run_in_threadpool(site_of(request).sessions.revoke, request.path_params["id"])
    except SubschedError:
        return reply(request, "That session had ended already.", f"{BOARD}/sessions")
    return reply(request, f"The session {request.path_params['id']} has ended.", f"{BOARD}/sessions")


def _session(site: Site, connection: HTTPConnection) -> Session | None:
    return site.sessions.find(connection.cookies.get(_cookie(site), ""))


def _cookie(site: Site) -> str:
    """Return the cookie's name. All ports of a host share their cookies, so each home has its own."""
    return f"subsched-{site.home.scope}"
