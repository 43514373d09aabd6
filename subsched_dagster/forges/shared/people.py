"""Decides whose words may steer an agent, which is only those with write access, and writes comments and labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Literal, NamedTuple

from pydantic import BaseModel

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.forges.comments import HOLD_LABEL
from subsched_dagster.forges.markup import visible
from subsched_dagster.forges.remarks import Remark
from subsched_dagster.forges.shared.api import Api, User, Written
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import Thread
from subsched_dagster.lifecycle.spec import Spec


class Labelling(NamedTuple):
    """Someone gave an issue a label."""

    label: str
    at: datetime
    by: User | None


class Review(Written):
    state: str
    submitted_at: datetime | None = None
    commit_id: str | None

    @property
    def says_something(self) -> bool:
        return bool(self.body) or self.state == "APPROVED" or "CHANGES" in self.state


class _Account(BaseModel):
    """Whose name the forge put on the last comment that subsched wrote."""

    user: User | None = None


class ForgePeople(ABC):
    def __init__(self, api: Api, repo: Repo, settings: Settings, memos: Memos) -> None:
        self._api, self._repo, self._memos = api, repo, memos
        self._bots = {login.casefold() for login in settings.forge.review_bots}
        self._may_write = cache(self._ask_may_write)

    @abstractmethod
    def _ask_may_write(self, login: str) -> bool: ...

    @abstractmethod
    def _labellings(self, key: str) -> list[Labelling]: ...

    @abstractmethod
    def _reviews(self, number: int) -> Iterator[Remark]:
        """Yield a pull request's reviews and their comments, by anyone, but none that is unsent or dismissed."""

    @abstractmethod
    def _reply_in(self, number: int, thread: Thread, text: str) -> None: ...

    @abstractmethod
    def _react(self, number: int, remark: Remark, reaction: str) -> None: ...

    @abstractmethod
    def label(self, number: int, names: Sequence[str]) -> None: ...

    def trusted(self, user: User | None) -> bool:
        """Say whether a user has write access."""
        return user is not None and self._may_write(user.login)

    def last_labelled(self, key: str) -> datetime | None:
        return max((each.at for each in self._labellings(key) if each.label.casefold() != HOLD_LABEL), default=None)

    def last_approved(self, key: str, spec: Spec, labels: Iterable[str]) -> datetime | None:
        return max(self._approvals(self._labellings(key), spec, labels), default=None)

    def comments(self, number: int | str) -> list[Written]:
        found = self._conversation(number)
        return [each for each in found if self._is_signed_by_us(each) or self.trusted(each.author)]

    def remarks(self, number: int, *, reviews: bool) -> list[Remark]:
        found = [self._remark("comment", each) for each in self._conversation(number)]
        if not reviews:
            return found
        return sorted([*found, *self._reviews(number)], key=lambda each: each.at or datetime.min.replace(tzinfo=UTC))

    def review_feedback(self, number: int) -> dict[str, str]:
        return {remark.name: remark.with_place for remark in self._reviews(number) if remark.asks()}

    def post(self, number: int | str, text: str, known: int | None = None) -> int:
        """Edit the `known` comment, or add one if there is none or someone has deleted it. Return its id."""
        issues = f"{self._repo.path}/issues"
        if known:
            try:
                return self._api.send("PATCH", f"{issues}/comments/{known}", {"body": text}, Written).id
            except NotFound:
                pass
        written = self._api.send("POST", f"{issues}/{number}/comments", {"body": text}, Written)
        self._memos.put("account", _Account(user=written.author))
        return written.id

    def reply(self, number: int, thread: Thread | None, text: str) -> None:
        if thread:
            try:
                return self._reply_in(number, thread, text)
            except (NotFound, Rejected):  # the thread has been deleted, or its line is gone
                pass
        self.post(number, text)
        return None

    def react(self, number: int, remark: Remark, reaction: Literal["eyes", "+1"]) -> None:
        try:
            self._react(number, remark, reaction)
        except (NotFound, Rejected, Outage) as error:
            if isinstance(error, Outage) and error.retry_after:
                raise

    def _conversation(self, number: int | str) -> list[Written]:
        return self._api.pages(f"{self._repo.path}/issues/{number}/comments", Written)

    def _remark(
        self, kind: Literal["comment", "review", "line"], written: Written, thread: Thread | None = None
    ) -> Remark:
        body, login, by = written.body or "", written.author.login if written.author else "", self._standing(written)
        review = written if isinstance(written, Review) else None
        state = review.state if review else ""
        return Remark(
            kind,
            written.id,
            by,
            login,
            visible(body),
            at=(review and review.submitted_at) or written.created_at,
            mark=body.partition("\n")[0].strip() if by == "subsched" else "",
            thread=thread,
            verdict="approves" if state == "APPROVED" else "objects" if "CHANGES" in state else None,
            node=written.node_id,
            commit=(review and review.commit_id) or "",
        )

    def _standing(self, written: Written) -> Literal["subsched", "writer", "bot", "outsider"]:
        login = written.author.login.casefold() if written.author else ""
        if written.is_ours:
            return "subsched" if self._is_signed_by_us(written) or self.trusted(written.author) else "outsider"
        if {login, login.removesuffix("[bot]")} & self._bots:
            return "bot"
        return "writer" if self.trusted(written.author) else "outsider"

    def _is_signed_by_us(self, written: Written) -> bool:
        """Say whether it has our mark and is by our account, or by a GitHub App, which has no permission to show."""
        if not (written.is_ours and written.author):
            return False
        return written.author.login.endswith("[bot]") or written.author == self._memos.get("account", _Account).user

    def _approvals(self, labellings: Iterable[Labelling], spec: Spec, labels: Iterable[str]) -> list[datetime]:
        """Return when a writer gave the issue one of `labels` that it still has."""
        approving = {label.casefold() for label in labels} & {label.casefold() for label in spec.labels}
        return [each.at for each in labellings if each.label.casefold() in approving and self.trusted(each.by)]
