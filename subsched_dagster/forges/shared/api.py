"""What the shared parts need of a forge's client, and the replies that have the same fields on every forge."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.comments import MARKER
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.text import one_line

Reply = TypeVar("Reply", bound=BaseModel)
Parsed = TypeVar("Parsed")
TIMEOUT_SECONDS = 20
_adapters: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)


class Api(Protocol):
    name: str
    """The forge's name, as messages show it."""

    @property
    def token(self) -> str: ...

    def get(self, path: str, model: type[Reply]) -> Reply: ...

    def pages(self, path: str, model: type[Reply]) -> list[Reply]:
        """Return the items of every page of a list."""

    def text(self, path: str) -> str: ...

    def send(self, method: str, path: str, body: Mapping[str, object], model: type[Reply]) -> Reply: ...

    def write(self, method: str, path: str, body: Mapping[str, object] | None = None) -> None:
        """Like `send`, where the reply is of no interest."""


def adapter_of(shape: type[Parsed]) -> TypeAdapter[Parsed]:
    return _adapters(shape)


def parse(forge: str, content: bytes, adapter: TypeAdapter[Parsed]) -> Parsed:
    """Read a reply's JSON. One that does not fit, such as a proxy's page, is an outage."""
    try:
        return adapter.validate_json(content)
    except ValidationError:
        said = one_line(content.decode(errors="replace"))
        raise Outage(FORGE, f"{forge}'s answer is not what was asked for: {said}") from None


class RepoDetails(BaseModel):
    id: int = 0
    full_name: str
    default_branch: str
    archived: bool = False
    has_issues: bool = True
    has_pull_requests: bool = True
    clone_url: str
    permissions: dict[str, bool] | None = None


class Label(BaseModel):
    id: int = 0
    name: str = ""


class User(BaseModel):
    login: str


class Written(BaseModel):
    """An issue, a comment or a review."""

    id: int
    node_id: str = ""
    body: str | None = None
    user: User | None = None
    original_author: str | None = None
    """Who wrote it on the forge that it was migrated from. `user` may then be whoever ran the migration."""
    created_at: datetime | None = None

    @property
    def author(self) -> User | None:
        return None if self.original_author else self.user

    @property
    def is_ours(self) -> bool:
        return (self.body or "").startswith(MARKER)


class Branch(BaseModel):
    name: str


class Tip(BaseModel):
    sha: str
    ref: str


class Pull(BaseModel):
    number: int
    html_url: str
    state: Literal["open", "closed"]
    node_id: str = ""
    title: str = ""
    draft: bool = False
    body: str | None = None
    merged_at: datetime | None = None
    user: User | None = None
    head: Tip
    base: Tip
    mergeable: bool | None = None
    merge_commit_sha: str | None = None

    @property
    def record(self) -> PullRequest:
        state = "merged" if self.merged_at else self.state
        return PullRequest(
            number=self.number,
            url=self.html_url,
            state=state,
            head=self.head.sha,
            base=self.base.ref,
            mergeable=self.mergeable,
            merged_at=self.merged_at,
            author=self.user.login if self.user else "",
            merge_commit=self.merge_commit_sha if self.merged_at else None,
        )
