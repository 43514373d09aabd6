"""Calls Gitea's API, with paging, and turns each refusal into a typed error."""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import count
from threading import local
from typing import Any

import httpx

from subsched_dagster.errors import FORGE, Outage, SubschedError
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.forges.gitea.token import VARIABLE, find_token
from subsched_dagster.forges.shared.api import TIMEOUT_SECONDS, Parsed, Reply, adapter_of, parse
from subsched_dagster.text import one_line

PAGE_SIZE = 50
"""The most that a server gives by default. One may be set to give fewer."""
_WITHOUT_TOTAL = ("/timeline", "/dependencies")
"""These lists have no `X-Total-Count`, or one that counts only the page."""


class Client:
    name = "Gitea"

    def __init__(self, api_url: str) -> None:
        self.api_url = api_url
        self.site = api_url.removesuffix("/api/v1")
        """Where its pages and repositories are. The addresses in replies may work only on its own network."""
        self._thread = local()

    @cached_property
    def token(self) -> str:
        return find_token()

    @cached_property
    def _authorities(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Use one connection for all the requests inside, as making one costs more than a request."""
        with ExitStack() as stack:
            if not hasattr(self._thread, "http"):
                self._thread.http = stack.enter_context(httpx.Client(timeout=TIMEOUT_SECONDS, verify=self._authorities))
                stack.callback(vars(self._thread).clear)
            yield

    def get(self, path: str, shape: type[Parsed], query: Mapping[str, Any] | None = None) -> Parsed:
        return parse(self.name, self._call("GET", path, params=query).content, adapter_of(shape))

    def pages(self, path: str, model: type[Parsed], query: Mapping[str, str] | None = None) -> list[Parsed]:
        with self.connected():
            return [item for page in self.each_page(path, model, query) for item in page]

    def each_page(self, path: str, model: type[Parsed], query: Mapping[str, str] | None) -> Iterator[list[Parsed]]:
        """Yield the pages of a list. They are asked for by number, as many lists have no link to the next."""
        adapter, seen, before = adapter_of(list[model] | None), 0, None  # type: ignore[valid-type, arg-type]
        for number in count(1):
            response = self._call("GET", path, params={**(query or {}), "page": number, "limit": PAGE_SIZE})
            # An empty list is null, and some lists are the same on every page.
            if not (page := parse(self.name, response.content, adapter)) or page == before:
                return
            yield page
            seen, before, total = seen + len(page), page, response.headers.get("x-total-count", "")
            if total.isdecimal() and seen >= int(total) and not path.endswith(_WITHOUT_TOTAL):
                return

    def text(self, path: str) -> str:
        return self._call("GET", path).text

    def send(self, method: str, path: str, body: Mapping[str, object], model: type[Reply]) -> Reply:
        return parse(self.name, self._call(method, path, json=body).content, adapter_of(model))

    def write(self, method: str, path: str, body: Mapping[str, object] | None = None) -> None:
        self._call(method, path, json=body)

    def public_page(self, path: str) -> bytes | None:
        """Return what the site shows to anyone at this path, or None if it wants a login. Its pages take no token."""
        response = self._request("GET", self.site + path)
        if response.is_server_error or response.status_code == 429:
            raise _refusal(response)
        return response.content if response.status_code == 200 else None

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        # A renamed repository redirects. A write does not follow, as it would become a GET and seem to have worked.
        options |= {"headers": {"Authorization": f"token {self.token}"}, "follow_redirects": method == "GET"}
        if not (response := self._request(method, self.api_url + path, **options)).is_success:
            raise _refusal(response)
        return response

    def _request(self, method: str, url: str, **options: Any) -> httpx.Response:
        try:
            with self.connected():
                http: httpx.Client = self._thread.http
                return http.request(method, url, **options)
        except httpx.RequestError as error:
            reason = one_line(str(error)) or type(error).__name__
            raise Outage(FORGE, f"cannot reach Gitea at {self.api_url}: {reason}") from None


def is_gitea(api_url: str) -> bool:
    """Ask a server for its version, without a token. One that needs a login for everything says so in Gitea's words."""
    with suppress(httpx.HTTPError, httpx.InvalidURL):
        said = httpx.get(f"{api_url}/version", timeout=5).text
        return re.match(r'\{"(version":"|message":"Only signed in user)', said) is not None
    return False


def _refusal(response: httpx.Response) -> SubschedError:
    """Return the error that a failed reply stands for, with what the operator can do about it."""
    try:
        said = str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        said = response.reason_phrase
    status, wait = response.status_code, response.headers.get("retry-after", "")
    what = f"Gitea answered {status} to {response.request.method} {response.url.path}: {one_line(said, 400)}"
    if status == 429:  # from a proxy in front of it, as Gitea has no limit of its own
        return Outage(FORGE, "Gitea's rate limit is reached", retry_after=int(wait) if wait.isdecimal() else 60)
    if status == 401:
        return Outage(FORGE, f"{what}; renew {VARIABLE}", lasting=True)
    if status == 403 and (scope := re.search(r"required=\[(\S+?)\]", said)):
        needed = re.sub(r"^read:(?=issue|repository)", "write:", scope[1])  # the first request only reads
        return Outage(FORGE, f"{VARIABLE} lacks the scope {needed}; make a token that has it", lasting=True)
    if status in (403, 423):  # the second is an archived repository
        return Outage(FORGE, what, lasting=True)
    if status in (404, 405):
        return NotFound(what)
    if status in (409, 412, 413, 422):
        return Rejected(what)
    if response.is_redirect:
        return Outage(FORGE, f"{what}; it has moved to {one_line(response.headers.get('location', ''))}", lasting=True)
    return Outage(FORGE, what, retry_after=int(wait) if wait.isdecimal() else None)
