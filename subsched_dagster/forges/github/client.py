"""Calls GitHub's API, with cached replies and paging, and turns each refusal into a typed error."""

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

from subsched_dagster.config.forge import GitHubSettings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.github.app import AppToken, app_token
from subsched_dagster.forges.github.budget import Budget
from subsched_dagster.forges.github.errors import TokenRefused, refusal
from subsched_dagster.forges.github.token import find_token, token_variable
from subsched_dagster.forges.shared.api import TIMEOUT_SECONDS, Parsed, Reply, adapter_of, parse
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line

API_VERSION = "2022-11-28"  # the newest that GitHub Enterprise Server also speaks
PAGE_SIZE = 100
_APP_ADVICE = "check the App's id and private_key_file, and this machine's clock"


class _Page(BaseModel):
    """A reply as the store caches it."""

    etag: str | None
    next: str | None
    body: Any
    version: str | None = None


class Client:
    name = "GitHub"

    def __init__(self, forge: GitHubSettings, slug: str, store: Store) -> None:
        self.api_url, self._app, self._slug = forge.api_url, forge.app, slug
        self.budget = Budget(forge.api_url, store)
        self._store = store
        self._thread = local()

    @property
    def token(self) -> str:
        return granted.token if (granted := self.app_token()) else self._operators_token

    def app_token(self, *, renew: bool = False) -> AppToken | None:
        def call(method: str, path: str, proof: str) -> bytes:
            return self._exchange(method, self.api_url + path, {"Authorization": f"Bearer {proof}"}).content

        return app_token(self._app, self.api_url, self._slug, call, renew=renew) if self._app else None

    @cached_property
    def _operators_token(self) -> str:
        return find_token(self.api_url)

    @cached_property
    def _github(self) -> GitHub[Any]:
        # The ETags live in the store, because each run and each command is a process of its own.
        return GitHub(
            base_url=self.api_url,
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

    def get(self, path: str, model: type[Parsed]) -> Parsed:
        return self._page(self.api_url + path, adapter_of(model))[0]

    def cached(self, path: str, model: type[Reply]) -> Reply | None:
        """Return the last reply to `get`, without a request."""
        page = self._stored(self.api_url + path)
        return _parse_cached(page, adapter_of(model)) if page else None

    def pages(
        self, path: str, model: type[Reply], query: Mapping[str, str] | None = None, version: str | None = None
    ) -> list[Reply]:
        """Return the items of every page of a list. A page cached under the same `version` is not asked for again."""
        pages: list[list[Reply]] = self.each_page(path, list[model], query, version)  # type: ignore[valid-type]
        return [item for page in pages for item in page]

    def each_page(
        self, path: str, shape: type[Parsed], query: Mapping[str, str] | None = None, version: str | None = None
    ) -> list[Parsed]:
        with self.connected():
            return list(self.walk(path, shape, query, version, whole=True))

    def walk(
        self,
        path: str,
        shape: type[Parsed],
        query: Mapping[str, str] | None,
        version: str | None = None,
        *,
        whole: bool,
    ) -> Iterator[Parsed]:
        """Yield a list's pages. Unless it must be `whole`, a full page that has not changed is taken to be the last."""
        url: str | None = f"{self.api_url}{path}?{urlencode({**(query or {}), 'per_page': PAGE_SIZE})}"
        while url:
            page, url = self._page(url, adapter_of(shape), version, whole=whole)
            yield page

    def text(self, path: str, accept: str = "application/vnd.github+json") -> str:
        return self._request("GET", self.api_url + path, {"Accept": accept}).text

    def query(self, query: str, variables: Mapping[str, object], model: type[Reply]) -> Reply:
        """Run a GraphQL query.

        GraphQL answers 200 to a failure too. That reply does not fit the model, which makes it an outage.
        """
        if query.startswith("mutation"):
            self.budget.spend()
        url = f"{self.api_url.removesuffix('/v3')}/graphql"
        response = self._request("POST", url, {}, {"query": query, "variables": variables})
        return parse(self.name, response.content, adapter_of(model))

    def scopes(self) -> list[str] | None:
        """Return the token's scopes. None for a fine-grained or an App's token, which has no scopes."""
        header = self._request("GET", f"{self.api_url}/user", {}).headers.get("x-oauth-scopes")
        return None if header is None else header.replace(",", " ").split()

    def send(self, method: str, path: str, body: Mapping[str, object], model: type[Reply]) -> Reply:
        self.budget.spend()
        return parse(self.name, self._request(method, self.api_url + path, {}, body).content, adapter_of(model))

    def write(self, method: str, path: str, body: Mapping[str, object] | None = None) -> None:
        self.budget.spend()
        self._request(method, self.api_url + path, {}, body)

    def _stored(self, url: str) -> _Page | None:
        with self._store.read() as ledger:
            memo = ledger.memo(url)
        return _Page.model_validate_json(memo) if memo else None

    def _page(
        self, url: str, adapter: TypeAdapter[Parsed], version: str | None = None, *, whole: bool = False
    ) -> tuple[Parsed, str | None]:
        """Return one page and the address of the next, from the cache if GitHub says that it is unchanged."""
        page = self._stored(url)
        if page and version and page.version == version and (value := _parse_cached(page, adapter)) is not None:
            return value, page.next
        if whole and page and not page.next and isinstance(page.body, list) and len(page.body) == PAGE_SIZE:
            page = None  # an ETag covers the page alone, so a 304 would hide that a next one has begun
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
        try:
            return self._exchange(method, url, {**headers, "Authorization": f"token {self.token}"}, body)
        except TokenRefused:
            if not self.app_token(renew=True):  # an App's may have been revoked, or have expired by GitHub's clock
                raise
        return self._exchange(method, url, {**headers, "Authorization": f"token {self.token}"}, body)

    def _exchange(self, method: str, url: str, headers: Mapping[str, str], body: object = None) -> httpx.Response:
        if vars(self._thread).pop("unopened", False):  # only now, as many polls ask nothing
            self._thread.stack.enter_context(self._github)
        try:
            headers = {"X-GitHub-Api-Version": API_VERSION, **headers}
            return self._github.request(method, url, headers=headers, json=body).raw_response
        except RateLimitExceeded as error:
            wait = error.retry_after.total_seconds()
            raise Outage(FORGE, "GitHub's rate limit is reached", retry_after=wait) from None
        except RequestFailed as error:
            renewal = f"renew {token_variable(self.api_url) or 'GH_TOKEN'}, or run `gh auth login`"
            raise refusal(error.response.raw_response, _APP_ADVICE if self._app else renewal) from None
        except RequestError as error:
            raise Outage(FORGE, f"cannot reach GitHub at {self.api_url}: {one_line(str(error.exc))}") from None


def _parse_cached(page: _Page, adapter: TypeAdapter[Parsed]) -> Parsed | None:
    """Parse a cached page. None if it does not fit the model."""
    try:
        return adapter.validate_python(page.body)
    except ValidationError:
        return None
