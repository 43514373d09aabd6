"""Keeps other sites' pages out of the UI. It would obey whatever a browser is made to send."""

from collections.abc import Collection

from graphql import GraphQLError, OperationDefinitionNode, OperationType, parse
from starlette.datastructures import Headers, QueryParams
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from subsched_dagster.runtime.ui_hosts import HOSTS_VARIABLE, is_address, is_loopback, split_host

_ON_EVERY_REPLY = [
    (b"content-security-policy", b"frame-ancestors 'none'"),  # a browser obeys this and the app's own policy
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]
# No link from elsewhere may lead to these. A notebook is any file, an agent's too, shown as a page of this origin.
_NOT_PAGES = ("/graphql", "/download_debug/", "/logs/", "/notebook", "/dagit/notebook")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Guard:
    """Passes to an ASGI app only what comes from its own pages, a plain link or a program that is no browser."""

    def __init__(self, app: ASGIApp, listed_hosts: Collection[str] = (), *, any_address: bool = False) -> None:
        """With `any_address` it also answers at every IP address, which no foreign site's name can pass for."""
        self._app, self._listed, self._any_address = app, listed_hosts, any_address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_ON_EVERY_REPLY]}
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(scope)):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # the server answers 403
        else:
            await refusal(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        """Return the reply that refuses the request, or none if it may go on."""
        headers = Headers(scope=scope)
        # Only Host counts. A page at a name that leads here could set X-Forwarded-Host on its own requests.
        host = split_host(",".join(headers.getlist("host")))
        if not host or not (
            is_loopback(host[0]) or host[0] in self._listed or (self._any_address and is_address(host[0]))
        ):
            name = host[0] if host else "this host name"
            advice = f"If the name is yours, add it to {HOSTS_VARIABLE} where the UI runs, and start the UI again."
            return PlainTextResponse(f"subsched does not answer at {name}. {advice}\n", 403)
        if self._is_foreign(headers, *host) and not _is_plain_link(scope, headers):
            return PlainTextResponse("subsched takes no request from another site's page.\n", 403)
        if scope.get("method") != "POST" and _has_mutation(scope):
            return PlainTextResponse("Send a GraphQL mutation by POST.\n", 405, {"Allow": "POST"})
        return None

    def _is_foreign(self, headers: Headers, name: str, port: int | None) -> bool:
        """Say whether a browser has named another origin as the request's source."""
        # A TLS proxy says so in a header that no foreign page can set. At a listed name, one that is silent will do.
        stated = headers.get("x-forwarded-proto", "").partition(",")[0].strip().lower()
        schemes = [stated] if stated else ["http", "https"] if name in self._listed else ["http"]

        def is_own(url: str) -> bool:
            scheme, _, rest = url.partition("://")
            found, default = split_host(rest.partition("/")[0]), _DEFAULT_PORTS.get(scheme)
            return (
                scheme in schemes and found is not None and (found[0], found[1] or default) == (name, port or default)
            )

        if not all(map(is_own, headers.getlist("origin"))):
            return True
        # An image, a script or a frame sends no Origin. Browsers send Sec-Fetch-* only over TLS and to loopback.
        if site := headers.get("sec-fetch-site"):
            return site != "same-origin" and (site != "none" or _is_prefetch(headers))
        return not all(map(is_own, headers.getlist("referer")))


def _is_plain_link(scope: Scope, headers: Headers) -> bool:
    """Say whether the request opens a page in a tab of its own. Without Sec-Fetch-*, any GET of a page may be that."""
    return (
        scope.get("method") == "GET"
        and "origin" not in headers
        and headers.get("sec-fetch-mode", "navigate") == "navigate"
        and headers.get("sec-fetch-dest", "document") == "document"
        and not _is_prefetch(headers)
        and not scope["path"].startswith(_NOT_PAGES)
    )


def _is_prefetch(headers: Headers) -> bool:
    return "sec-purpose" in headers or "purpose" in headers


def _has_mutation(scope: Scope) -> bool:
    """Say whether the address holds a GraphQL mutation, whichever operation it selects."""
    documents = QueryParams(scope["query_string"]).getlist("query")
    return scope["path"].startswith("/graphql") and any(map(_is_mutating, documents))


def _is_mutating(document: str) -> bool:
    try:
        operations = [
            each.operation for each in parse(document).definitions if isinstance(each, OperationDefinitionNode)
        ]
    except (GraphQLError, RecursionError):  # Dagster parses on a shallower stack, so it might get further
        return "mutation" in document
    return OperationType.MUTATION in operations
