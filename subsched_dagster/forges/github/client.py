"""Calls GitHub's API, with cached replies and paging, and turns each refusal into a typed error."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from threading import local
from typing import Any
from urllib.parse import urlencode

import httpx
from githubkit import GitHub
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed
from pydantic import BaseModel, TypeAdapter, ValidationError

from subsched_dagster.errors import FORGE, Outage, SubschedError
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.forges.github.token import find_token
from subsched_dagster.forges.shared.api import TIMEOUT_SECONDS, Parsed, Reply, adapter_of, parse
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line

API_VERSION = "2022-11-28"  # the newest that GitHub Enterprise Server also speaks
_PERMISSIONS = {
    "/check-runs": "Checks",
    "/status": "Commit statuses",
    "/actions/": "Actions",
    "/pulls": "Pull requests",
    "/issues": "Issues",
    "/collaborators": "Metadata",
}


class _Page(BaseModel):
    """A reply as the store caches it."""

    etag: str | None
    next: str | None
    body: Any
    version: str | None = None


class Client:
    name = "GitHub"

    def __init__(self, api_url: str, store: Store) -> None:
        self._api_url = api_url
        self._store = store
        self._thread = local()

    @cached_property
    def token(self) -> str:
        return find_token(self._api_url)

    @cached_property
    def _github(self) -> GitHub[Any]:
        # The ETags live in the store, because each run and each command is a process of its own.
        return GitHub(
            self.token,
            base_url=self._api_url,
            http_cache=False,
            auto_retry=False,
            timeout=TIMEOUT_SECONDS,
            ssl_verify=httpx.create_ssl_context(),  # or each connection would load the authorities again
        )

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Use one connection for all the requests inside, as making one costs more than a request."""
        if getattr(self._thread, "stack", None):
            yield
            return
        with ExitStack() as stack:
            self._thread.stack, self._thread.unopened = stack, True
            stack.callback(vars(self._thread).clear)
            yield

    def get(self, path: str, model: type[Reply]) -> Reply:
        return self._page(self._api_url + path, adapter_of(model))[0]

    def pages(
        self, path: str, model: type[Reply], query: Mapping[str, str] | None = None, version: str | None = None
    ) -> list[Reply]:
        """Return the items of every page of a list. A page cached under the same `version` is not asked for again."""
        pages: list[list[Reply]] = self.each_page(path, list[model], query, version)  # type: ignore[valid-type]
        return [item for page in pages for item in page]

    def each_page(
        self, path: str, shape: type[Parsed], query: Mapping[str, str] | None = None, version: str | None = None
    ) -> list[Parsed]:
        adapter, pages = adapter_of(shape), []
        url: str | None = f"{self._api_url}{path}?{urlencode({**(query or {}), 'per_page': 100})}"
        with self.connected():
            while url:
                page, url = self._page(url, adapter, version)
                pages.append(page)
        return pages

    def text(self, path: str) -> str:
        return self._request("GET", self._api_url + path, {}).text

    def query(self, query: str, variables: Mapping[str, object], model: type[Reply]) -> Reply:
        """Run a GraphQL query.

        GraphQL answers 200 to a failure too. That reply does not fit the model, which makes it an outage.
        """
        url = f"{self._api_url.removesuffix('/v3')}/graphql"
        response = self._request("POST", url, {}, {"query": query, "variables": variables})
        return parse(self.name, response.content, adapter_of(model))

    def scopes(self) -> list[str] | None:
        """Return the token's scopes. None for a fine-grained or an App's token, which has no scopes."""
        header = self._request("GET", f"{self._api_url}/user", {}).headers.get("x-oauth-scopes")
        return None if header is None else header.replace(",", " ").split()

    def send(self, method: str, path: str, body: Mapping[str, object], model: type[Reply]) -> Reply:
        return parse(self.name, self._request(method, self._api_url + path, {}, body).content, adapter_of(model))

    def _page(self, url: str, adapter: TypeAdapter[Parsed], version: str | None = None) -> tuple[Parsed, str | None]:
        """Return one page and the address of the next, from the cache if GitHub says that it is unchanged."""
        with self._store.read() as ledger:
            memo = ledger.memo(url)
        page = _Page.model_validate_json(memo) if memo else None
        if page and version and page.version == version and (value := _parse_cached(page, adapter)) is not None:
            return value, page.next
        if page and page.etag:
            response = self._request("GET", url, {"If-None-Match": page.etag})
            # A reply kept by another version may lack a field that this one reads.
            if response.status_code == 304 and (value := _parse_cached(page, adapter)) is not None:
                if version:
                    self._cache(url, page.model_copy(update={"version": version}))
                return value, page.next
        if not (page and page.etag) or response.status_code == 304:
            response = self._request("GET", url, {})
        value = parse(self.name, response.content, adapter)
        following = response.links.get("next", {}).get("url")
        page = _Page(
            etag=response.headers.get("etag"),
            next=following,
            body=adapter.dump_python(value, mode="json"),
            version=version,
        )
        self._cache(url, page)
        return value, page.next

    def _cache(self, url: str, page: _Page) -> None:
        with self._store.write() as ledger:
            ledger.put_memo(url, page.model_dump_json())

    def _request(self, method: str, url: str, headers: Mapping[str, str], body: object = None) -> httpx.Response:
        if vars(self._thread).pop("unopened", False):  # only now, as a poll that asks nothing needs no token
            self._thread.stack.enter_context(self._github)
        try:
            headers = {"X-GitHub-Api-Version": API_VERSION, **headers}
            return self._github.request(method, url, headers=headers, json=body).raw_response
        except RateLimitExceeded as error:
            wait = error.retry_after.total_seconds()
            raise Outage(FORGE, "GitHub's rate limit is reached", retry_after=wait) from None
        except RequestFailed as error:
            raise _refusal(error.response.raw_response) from None
        except RequestError as error:
            raise Outage(FORGE, f"cannot reach GitHub at {self._api_url}: {one_line(str(error.exc))}") from None


def _parse_cached(page: _Page, adapter: TypeAdapter[Parsed]) -> Parsed | None:
    """Parse a cached page. None if it does not fit the model."""
    try:
        return adapter.validate_python(page.body)
    except ValidationError:
        return None


def _refusal(response: httpx.Response) -> SubschedError:
    """Return the error that a failed reply stands for, with what the operator can do about it."""
    try:
        reply = response.json()
        said = " ".join([reply["message"], *(json.dumps(error) for error in reply.get("errors", []))])
    except (ValueError, KeyError, TypeError):
        said = response.reason_phrase
    status = response.status_code
    what = f"GitHub answered {status} to {response.request.method} {response.url.path}: {one_line(said, 400)}"
    if status == 429 or (status == 403 and "rate limit" in said.lower()):
        return Outage(FORGE, "GitHub's rate limit is reached", retry_after=60)
    if status == 401:
        return Outage(FORGE, f"{what}; renew GH_TOKEN, or run `gh auth login`", lasting=True)
    if status == 403:
        if "x-github-sso" in response.headers or "SAML" in said:
            return Outage(FORGE, f"{what}; authorize the token for that organization", lasting=True)
        if "locked" in said:
            return Outage(FORGE, what, lasting=True)
        permission = next((name for part, name in _PERMISSIONS.items() if part in response.url.path), "Contents")
        needed = (
            response.headers.get("x-accepted-github-permissions") or f"the repo scope, or the {permission} permission"
        )
        return Outage(FORGE, f"{what}; the token needs {needed}", lasting=True)
    if status in (404, 410, 451):
        return NotFound(what)
    if status == 422:
        return Rejected(what)
    wait = response.headers.get("retry-after", "")
    return Outage(FORGE, what, retry_after=int(wait) if wait.isdecimal() else None)
