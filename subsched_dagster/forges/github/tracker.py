"""Reads issues, their native blockers and their sub-issues."""

import time
from functools import partial

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.base import IssueReader, NotFound
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.replies import Issue, ListedIssue, Malformed
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.forges.shared.tracker import RECHECK_SECONDS, Closed, ForgeTracker
from subsched_dagster.lifecycle.spec import Spec


class GitHubTracker(ForgeTracker):
    def __init__(self, client: Client, repo: Repo, settings: Settings) -> None:
        super().__init__(repo, settings)
        self._client = client

    def read(self, key: str) -> Spec | None:
        try:
            issue = self._client.get(f"{self._repo.path}/issues/{key}", Issue)
        except NotFound:
            return None
        return None if issue.pull_request or self._ref(issue) != key else self._spec(issue)

    def _open_issues(self, selection: Selection) -> dict[str, IssueReader]:
        # By update time, any change shows on the first page, so no cached page can hide a new last one.
        query = {"state": "open", "sort": "updated", "direction": "desc"}
        query |= {"labels": ",".join(selection.labels)} if selection.labels else {}
        pages = self._client.each_page(f"{self._repo.path}/issues", list[ListedIssue], query)
        readers: dict[str, IssueReader] = {}
        for issue in (issue for page in pages for issue in page):
            if isinstance(issue, Malformed):
                readers[str(issue.number)] = partial(self.read, str(issue.number))
            elif not issue.pull_request:
                readers[str(issue.number)] = partial(self._spec, issue, _version_of_blockers(issue))
        return readers

    def _closed(self, path: str) -> Closed:
        return self._client.get(path, Issue).closed

    def _spec(self, issue: Issue, version: str | None = None) -> Spec:
        def related() -> dict[str, Closed]:
            return {self._ref(each): each.closed for each in [*self._blockers(issue, version), *self._children(issue)]}

        labels = [label if isinstance(label, str) else label.name for label in issue.labels]
        spec = self._spec_of_text(issue.number, issue.title, issue.body, issue.html_url, labels)
        return self._with_blockers(spec.but(closed=issue.closed), related)

    def _children(self, issue: Issue) -> list[Issue]:
        """Return an issue's open sub-issues, which it waits for."""
        if not (summary := issue.sub_issues_summary) or summary.completed >= summary.total:
            return []
        children = self._client.pages(f"{self._repo.path}/issues/{issue.number}/sub_issues", Issue)
        return [child for child in children if not child.closed]

    def _blockers(self, issue: Issue, version: str | None) -> list[Issue]:
        summary = issue.issue_dependencies_summary
        if summary and not summary.total_blocked_by:
            return []
        try:
            return self._client.pages(
                f"{self._repo.path}/issues/{issue.number}/dependencies/blocked_by", Issue, version=version
            )
        except NotFound:
            if summary:
                raise
            return []  # a server without issue dependencies

    def _ref(self, issue: Issue) -> str:
        return self._repo.ref(issue.repo, issue.number)


def _version_of_blockers(issue: Issue) -> str | None:
    """Return a version under which an issue's open blockers can be cached. None if they must be asked for.

    Even a 304 counts against GitHub's limit a minute, so they are not asked for at every poll.
    Closing, adding or removing one changes the counts. A swap may not, so each issue's are also read now and then.
    """
    summary = issue.issue_dependencies_summary
    if not summary or summary.blocked_by != summary.total_blocked_by:
        return None
    return f"{issue.updated_at} {summary.blocked_by} {(int(time.time()) + issue.number * 7) // RECHECK_SECONDS}"
