"""Follows a repository's issues in the order of their last change, so that one request shows all that is new.

A poll lays these changes over the listing that was fetched when the **epoch** began. Some changes leave no trace in
that order, such as a deleted label, so a busy repository begins a new epoch now and then.
"""

import time
from collections.abc import Mapping
from itertools import islice

from pydantic import BaseModel

from subsched_dagster.forges.base import Activity
from subsched_dagster.forges.github.client import PAGE_SIZE, Client
from subsched_dagster.forges.github.replies import Issue, ListedIssue
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.repo import Repo

NEWEST_FIRST = {"sort": "updated", "direction": "desc"}
EPOCH_SECONDS = 1800
_MAX_PAGES = 10


class Changes(BaseModel):
    epoch: float = 0
    newest: str = ""
    """The time of the last change that has been seen."""
    front: list[int] = []
    """The numbers on the first page."""
    issues: dict[int, Issue | None] = {}
    """All that has been seen in this epoch, pull requests too. One that has been deleted or transferred is None."""
    malformed: set[int] = set()


class Feed:
    def __init__(self, client: Client, repo: Repo, memos: Memos) -> None:
        self._client, self._repo, self._memos = client, repo, memos

    def catch_up(self, *, afresh: bool = False) -> Changes:
        known = self._memos.get("changes", Changes)
        listed, is_whole = self._since(known.newest)
        seen = {each.number: each for each in listed if isinstance(each, Issue)}
        front, malformed = [each.number for each in listed[:PAGE_SIZE]], {each.number for each in listed} - seen.keys()
        oldest = min((each.updated_at for each in seen.values()), default="") if len(listed) >= PAGE_SIZE else ""
        gone = [n for n in known.front if n not in seen and (was := known.issues.get(n)) and was.updated_at > oldest]
        news = {n: each for n, each in {**dict.fromkeys(gone), **seen}.items() if known.issues.get(n) != each}
        self._memos.recent({n: _activity(each) for n, each in {**news, **seen}.items()})
        is_renamed = any(self._repo.ref(each.repo, n) != str(n) for n, each in seen.items())
        is_old = bool(news) and not 0 <= time.time() - known.epoch < EPOCH_SECONDS
        newest = max([known.newest, *(each.updated_at for each in seen.values())])
        facts = {"newest": newest, "front": front, "malformed": malformed}
        if afresh or not known.epoch or not is_whole or is_renamed or is_old:
            self._repo.confirm()
            self._memos.put("changes", known := Changes(epoch=time.time(), issues=dict(seen)).model_copy(update=facts))
        elif news or known.model_copy(update=facts) != known:
            known = self._memos.change("changes", Changes, lambda now: _with(now, news).model_copy(update=facts))
        return known

    def note(self, number: int, issue: Issue | None) -> None:
        """Take in an issue that was read by itself, so that no poll brings back what it was before."""
        known = self._memos.get("changes", Changes)
        if known.epoch and (number not in known.issues or known.issues[number] != issue):
            self._memos.change("changes", Changes, lambda now: _with(now, {number: issue}))

    def _since(self, moment: str) -> tuple[list[ListedIssue], bool]:
        """Return the first page and all that has changed since, and whether that was within the limit of pages."""
        query, listed = {"state": "all", **NEWEST_FIRST}, list[ListedIssue]()
        pages = self._client.walk(f"{self._repo.path}/issues", list[ListedIssue], query, whole=False)
        for page in islice(pages, _MAX_PAGES):
            listed += page
            if not moment or any(isinstance(each, Issue) and each.updated_at <= moment for each in page):
                return listed, True
        return listed, len(listed) < _MAX_PAGES * PAGE_SIZE


def _activity(issue: Issue | None) -> Activity:
    return Activity(f"{issue.updated_at} {issue.comments}", issue.comments) if issue else Activity("gone", 0)


def _with(changes: Changes, issues: Mapping[int, Issue | None]) -> Changes:
    return changes.model_copy(update={"issues": {**changes.issues, **issues}})
