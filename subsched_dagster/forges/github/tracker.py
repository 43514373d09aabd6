"""Reads issues, their native blockers and their sub-issues.

After `catch_up`, nothing is asked for that the feed shows to be unchanged. Even a 304 counts against GitHub's
secondary limits. Such a poll has one **spare** request, for what the feed cannot show.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from pydantic import BaseModel

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import BlockerState, IssueReader, NotFound, Rejected
from subsched_dagster.forges.github.client import PAGE_SIZE, Client
from subsched_dagster.forges.github.feed import NEWEST_FIRST, Changes, Feed
from subsched_dagster.forges.github.replies import Issue, ListedIssue, Malformed
from subsched_dagster.forges.shared.api import RepoDetails
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.forges.shared.tracker import Closed, ForgeTracker
from subsched_dagster.lifecycle.spec import Spec

RECOUNT_SECONDS = 240


class _Entry(BaseModel):
    number: int


class _Findings(BaseModel):
    """What the polls of one epoch have found out beside the feed."""

    epoch: float = 0
    counted: dict[str, float] = {}
    """When each listing's length was last checked."""
    blockers: dict[str, BlockerState] = {}
    """In the order in which they were read."""
    has_dependencies: bool = True


class GitHubTracker(ForgeTracker):
    def __init__(self, client: Client, repo: Repo, settings: Settings, memos: Memos) -> None:
        super().__init__(repo, settings)
        self._client, self._memos, self._feed = client, memos, Feed(client, repo, memos)
        self._changes, self._findings, self._has_spare = Changes(), _Findings(), False

    def catch_up(self, *, afresh: bool = False) -> None:
        if not afresh:
            self._repo.assume(self._client.cached(self._repo.named_path, RepoDetails))
        try:
            self._changes = self._feed.catch_up(afresh=afresh)
        except NotFound as error:
            self._repo.confirm()
            raise Outage(FORGE, f"{error}; are issues turned on?", lasting=True) from None
        findings = self._memos.get("findings", _Findings)
        self._findings = findings if findings.epoch == self._changes.epoch else _Findings(epoch=self._changes.epoch)
        self._has_spare = True

    def read(self, key: str) -> Spec | None:
        return self._spec(issue) if (issue := self._ask_for(key)) and not issue.pull_request else None

    def states_of(self, refs: Sequence[str]) -> dict[str, BlockerState]:
        """The feed shows this repository's blockers. Those elsewhere take turns with the spare request."""
        if not self._changes.epoch:
            return super().states_of(refs)
        seen = {ref: issue.closed for ref in refs if ref.isdecimal() and (issue := self._changes.issues.get(int(ref)))}
        known = {ref: state for ref, state in self._findings.blockers.items() if state != "completed"}
        turns = sorted((ref for ref in known if ref in refs and ref not in seen), key=str.isdecimal)
        if turns and self._has_spare:
            self._has_spare = False
            del known[turns[0]]
        if asked := super().states_of([ref for ref in refs if ref not in seen and ref not in known]):
            self._note(blockers=known | asked)
        return {ref: (known | asked | seen)[ref] for ref in refs}

    def _ask_for(self, key: str) -> Issue | None:
        issue = None
        with suppress(NotFound):
            issue = self._client.get(f"{self._repo.path}/issues/{key}", Issue)
        if not issue or self._ref(issue) != key:
            self._repo.confirm()
        issue = issue if issue and self._ref(issue) == key else None
        self._feed.note(int(key), issue)
        return issue

    def _reader(self, key: str, labels: Sequence[str] = ()) -> IssueReader:
        def read() -> Spec | None:
            is_known = int(key) in self._changes.issues and int(key) not in self._changes.malformed
            issue = self._changes.issues[int(key)] if is_known else self._ask_for(key)
            return self._spec(issue) if issue and not issue.pull_request and _has(issue, labels) else None

        return read

    def _open_issues(self, selection: Selection) -> dict[str, IssueReader]:
        query = {"state": "open", **NEWEST_FIRST} | ({"labels": ",".join(selection.labels)} if selection.labels else {})
        listed = self._listed(query, selection.labels)
        if self._has_lost_count(query, len(listed)):
            self.catch_up(afresh=True)
            listed = self._listed(query, selection.labels)
        return {
            str(number): partial(self._spec, each)
            if isinstance(each, Issue)
            else self._reader(str(number), selection.labels)
            for number, each in listed.items()
            if isinstance(each, Malformed) or not each.pull_request
        }

    def _listed(self, query: dict[str, str], labels: Sequence[str]) -> dict[int, ListedIssue]:
        changes = self._changes
        version = str(changes.epoch) if changes.epoch else None
        pages = self._client.each_page(f"{self._repo.path}/issues", list[ListedIssue], query, version)
        listed = {each.number: each for page in pages for each in page if each.number not in changes.issues}
        listed |= {n: each for n, each in changes.issues.items() if each and not each.closed and _has(each, labels)}
        return listed | {number: Malformed.model_construct(number=number) for number in changes.malformed}

    def _has_lost_count(self, query: dict[str, str], length: int) -> bool:
        """Compare the listing's last page with GitHub's, which shows that an old issue or a label has been deleted."""
        name, now = query.get("labels", ""), time.time()
        if not self._has_spare or 0 <= now - self._findings.counted.get(name, self._changes.epoch) < RECOUNT_SECONDS:
            return False
        self._has_spare = False
        self._note(counted=self._findings.counted | {name: now})
        last = urlencode({**query, "per_page": PAGE_SIZE, "page": length // PAGE_SIZE + 1})
        with suppress(Rejected):  # GitHub numbers no pages of a very long list
            return len(self._client.get(f"{self._repo.path}/issues?{last}", list[_Entry])) != length % PAGE_SIZE
        return False

    def _note(self, **findings: object) -> None:
        self._findings = self._findings.model_copy(update=findings)
        self._memos.put("findings", self._findings)

    def _closed(self, path: str) -> Closed:
        try:
            return self._client.get(path, Issue).closed
        except NotFound:
            self._repo.confirm()
            raise

    def _spec(self, issue: Issue) -> Spec:
        def related() -> dict[str, Closed]:
            children = (child for child in self._children(issue) if not child.closed)
            return {self._ref(each): each.closed for each in [*self._blockers(issue), *children]}

        spec = self._spec_of_text(issue.number, issue.title, issue.body, issue.html_url, issue.label_names)
        return self._with_blockers(spec.but(closed=issue.closed), related)

    def _children(self, issue: Issue) -> list[Issue]:
        summary = issue.sub_issues_summary
        return self._related(issue, "sub_issues", summary) if summary and summary.completed < summary.total else []

    def _blockers(self, issue: Issue) -> list[Issue]:
        summary = issue.issue_dependencies_summary
        if not (summary.total_blocked_by if summary else self._findings.has_dependencies):
            return []
        try:
            return self._related(issue, "dependencies/blocked_by", summary)
        except NotFound:
            if summary:
                raise
            if self._changes.epoch:
                self._note(has_dependencies=False)
            return []  # a server without issue dependencies

    def _related(self, issue: Issue, kind: str, counts: BaseModel | None) -> list[Issue]:
        """Return the issues that are linked to one. A poll asks only if it, or the counts of those, have changed."""
        version = f"{issue.updated_at} {counts}" if self._changes.epoch else None
        found = self._client.pages(f"{self._repo.path}/issues/{issue.number}/{kind}", Issue, version=version)
        return [(self._ref(each).isdecimal() and self._changes.issues.get(each.number)) or each for each in found]

    def _ref(self, issue: Issue) -> str:
        return self._repo.ref(issue.repo, issue.number)


def _has(issue: Issue, labels: Sequence[str]) -> bool:
    return {label.casefold() for label in labels} <= {label.casefold() for label in issue.label_names}
