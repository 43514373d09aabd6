"""Reads issues, their native blockers and their sub-issues."""

import time
from functools import partial
from typing import Literal

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import IssueReader, NotFound, Rejected
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.replies import Issue, ListedIssue, Malformed
from subsched_dagster.forges.github.repo import GitHubRepo
from subsched_dagster.forges.specs import issue_policy, issue_spec
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task

_RECHECK_SECONDS = 600


class GitHubTracker:
    def __init__(self, client: Client, repo: GitHubRepo, settings: Settings) -> None:
        self._client, self._repo, self._settings = client, repo, settings

    def listing(self, selection: Selection) -> dict[str, IssueReader]:
        if selection.mode == "list":
            return {key: partial(self.read, key) for key in selection.keys}
        # By update time, any change shows on the first page, so no cached page can hide a new last one.
        query = {"state": "open", "sort": "updated", "direction": "desc"}
        query |= {"labels": ",".join(selection.labels)} if selection.labels else {}
        try:
            pages = self._client.each_page(f"{self._repo.path}/issues", list[ListedIssue], query)
        except NotFound as error:
            raise Outage(FORGE, f"{error}; are issues turned on?", lasting=True) from None
        readers: dict[str, IssueReader] = {}
        for issue in (issue for page in pages for issue in page if selection.admits(str(issue.number))):
            if isinstance(issue, Malformed):
                readers[str(issue.number)] = partial(self.read, str(issue.number))
            elif not issue.pull_request:
                readers[str(issue.number)] = partial(self._spec, issue, _version_of_blockers(issue))
        return readers

    def selected(self, selection: Selection) -> dict[str, Spec]:
        return {key: spec for key, read in self.listing(selection).items() if (spec := read()) and not spec.closed}

    def read(self, key: str) -> Spec | None:
        try:
            issue = self._client.get(f"{self._repo.path}/issues/{key}", Issue)
        except NotFound:
            return None
        return None if issue.pull_request or self._ref(issue) != key else self._spec(issue)

    def refresh(self, task: Task) -> Spec:
        return self.read(task.key) or task.spec.but(closed="not_planned")

    def state_of(self, ref: str) -> Literal["completed", "not_planned", "missing", "forbidden"] | None:
        repo, _, number = ref.rpartition("#")
        try:
            return self._client.get(f"{f'/repos/{repo}' if repo else self._repo.path}/issues/{number}", Issue).closed
        except (NotFound, Rejected):
            return "missing"
        except Outage as outage:
            if not self._repo.is_isolated(outage):
                raise
            return "forbidden" if outage.lasting else None

    def _spec(self, issue: Issue, version: str | None = None) -> Spec:
        """Return an issue's spec, with its native blockers. If those cannot be read, the spec says why."""
        try:
            related, unread = [*self._blockers(issue, version), *self._children(issue)], None
        except (NotFound, Rejected, Outage) as error:
            if isinstance(error, Outage) and not self._repo.is_isolated(error):
                raise
            related, unread = [], str(error)
        blockers = {self._ref(blocker): blocker.closed for blocker in related}
        labels = [label if isinstance(label, str) else label.name for label in issue.labels]
        spec = issue_spec(
            str(issue.number), issue.title, issue.body, issue.html_url, labels, self._repo.details.full_name
        )
        return spec.but(
            closed=issue.closed,
            unread_blockers=unread,
            policy=issue_policy(str(issue.number), labels, self._settings),
            depends_on=tuple(dict.fromkeys([*blockers, *spec.depends_on])),
            closed_blockers={ref: closed for ref, closed in blockers.items() if closed},
        )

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
        """Return how a dependency names an issue: `7` in this repository, and `owner/repo#7` in another."""
        here = issue.repo.casefold() == self._repo.details.full_name.casefold()
        return str(issue.number) if here else f"{issue.repo}#{issue.number}"


def _version_of_blockers(issue: Issue) -> str | None:
    """Return a version under which an issue's open blockers can be cached. None if they must be asked for.

    Even a 304 counts against GitHub's limit a minute, so they are not asked for at every poll.
    Closing, adding or removing one changes the counts. A swap may not, so each issue's are also read now and then.
    """
    summary = issue.issue_dependencies_summary
    if not summary or summary.blocked_by != summary.total_blocked_by:
        return None
    return f"{issue.updated_at} {summary.blocked_by} {(int(time.time()) + issue.number * 7) // _RECHECK_SECONDS}"
