"""Decides whose words may steer an agent, which is only those with write access, and posts comments."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import NamedTuple

from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.markup import visible
from subsched_dagster.forges.shared.api import Api, User, Written
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.spec import Spec


class Labelling(NamedTuple):
    """Someone gave an issue a label."""

    label: str
    at: datetime
    by: User | None


class Remark(NamedTuple):
    """A review's own text, or one of its comments on a line."""

    written: Written
    path: str | None = None
    line: int | None = None


class ForgePeople(ABC):
    def __init__(self, api: Api, repo: Repo) -> None:
        self._api, self._repo = api, repo
        self._may_write = cache(self._ask_may_write)

    @abstractmethod
    def _ask_may_write(self, login: str) -> bool: ...

    @abstractmethod
    def _labellings(self, key: str) -> list[Labelling]: ...

    @abstractmethod
    def _remarks(self, number: int) -> Iterator[Remark]:
        """Yield what a pull request's reviews ask for, by anyone. Unsent and dismissed reviews ask for nothing."""

    def trusted(self, user: User | None) -> bool:
        """Say whether a user has write access."""
        return user is not None and self._may_write(user.login)

    def last_labelled(self, key: str) -> datetime | None:
        return max((each.at for each in self._labellings(key)), default=None)

    def comments(self, number: int | str) -> list[Written]:
        found = self._api.pages(f"{self._repo.path}/issues/{number}/comments", Written)
        return [each for each in found if (each.is_ours and _is_bot(each.author)) or self.trusted(each.author)]

    def review_feedback(self, number: int) -> dict[str, str]:
        feedback = {}
        for written, path, line in self._remarks(number):
            if not written.is_ours and (text := visible(written.body or "")) and self.trusted(written.author):
                if path is None:
                    feedback[f"review:{written.id}"] = text
                else:
                    feedback[f"line:{written.id}"] = f"{path}{f':{line}' if line else ''}: {text}"
        return feedback

    def post(self, number: int | str, text: str, known: int | None = None) -> int:
        """Edit the `known` comment, or add one if there is none or someone has deleted it. Return its id."""
        issues = f"{self._repo.path}/issues"
        if known:
            try:
                return self._api.send("PATCH", f"{issues}/comments/{known}", {"body": text}, Written).id
            except NotFound:
                pass
        return self._api.send("POST", f"{issues}/{number}/comments", {"body": text}, Written).id

    def _approvals(self, labellings: Iterable[Labelling], spec: Spec, labels: Iterable[str]) -> list[datetime]:
        """Return when a writer gave the issue one of `labels` that it still has."""
        approving = {label.casefold() for label in labels} & {label.casefold() for label in spec.labels}
        return [each.at for each in labellings if each.label.casefold() in approving and self.trusted(each.by)]


def _is_bot(user: User | None) -> bool:
    """Say whether it is a GitHub App, whose token comments as a bot, which has no permission to show."""
    return user is not None and user.login.endswith("[bot]")
