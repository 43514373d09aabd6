"""Reads Gitea's issues and their native blockers."""

import time
from collections.abc import Container
from functools import partial

from pydantic import BaseModel

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.base import IssueReader, NotFound, Rejected
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.edits import Edits
from subsched_dagster.forges.gitea.issues import Issue, ListedIssue
from subsched_dagster.forges.gitea.labels import known_labels
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.forges.shared.tracker import Closed, ForgeTracker
from subsched_dagster.lifecycle.spec import Spec

RECHECK_SECONDS = 600
"""An issue's native blockers are read this often even when nothing shows that they have changed."""


class _KnownBlockers(BaseModel):
    version: str = ""
    states: dict[str, Closed] = {}


class GiteaTracker(ForgeTracker):
    def __init__(self, client: Client, repo: Repo, settings: Settings, memos: Memos) -> None:
        super().__init__(repo, settings)
        self._client, self._memos, self._edits = client, memos, Edits(client, memos)

    def catch_up(self, *, afresh: bool = False) -> None:
        """Gitea has no limit on requests, so each poll lists the issues."""

    def read(self, key: str) -> Spec | None:
        try:
            issue = self._client.get(f"{self._repo.path}/issues/{key}", Issue)
        except NotFound:
            return None
        return None if issue.pull_request else self._spec(issue)

    def _open_issues(self, selection: Selection) -> dict[str, IssueReader]:
        query = {"state": "open", "type": "issues", **self._label_filter(selection)}
        issues: list[ListedIssue] = self._client.pages(f"{self._repo.path}/issues", ListedIssue, query)  # type: ignore[arg-type]
        known_open, wanted = {str(each.number) for each in issues}, {label.casefold() for label in selection.labels}

        def read_again(key: str) -> Spec | None:
            spec = self.read(key)
            return spec if spec and wanted <= {label.casefold() for label in spec.labels} else None

        readers: dict[str, IssueReader] = {}
        for issue in issues:
            if not isinstance(issue, Issue):
                readers[str(issue.number)] = partial(read_again, str(issue.number))
            elif wanted <= {label.casefold() for label in issue.label_names}:
                readers[str(issue.number)] = partial(self._spec, issue, known_open)
        return readers

    def _label_filter(self, selection: Selection) -> dict[str, str]:
        """Return a query that shortens the listing and loses no issue.

        Gitea's filter tells case apart, and drops a name that it does not know, so that it then lists every issue.
        Of two labels with one name, the repository's and its organization's, it matches only the first.
        """
        if not selection.labels:
            return {}
        labels, are_all = known_labels(self._client, self._repo)
        spellings = [label.name for label in labels if label.name.casefold() == selection.labels[0].casefold()]
        return {"labels": spellings[0]} if are_all and len(spellings) == 1 and "," not in spellings[0] else {}

    def _closed(self, path: str) -> Closed:
        return self._client.get(path, Issue).closed

    def _spec(self, issue: Issue, known_open: Container[str] | None = None) -> Spec:
        self._edits.note(issue)
        spec = self._spec_of_text(issue.number, issue.title, issue.body, issue.html_url, issue.label_names)
        read = partial(self._blockers, issue) if known_open is None else partial(self._known, issue, known_open)
        return self._with_blockers(spec.but(closed=issue.closed), read)

    def _known(self, issue: Issue, known_open: Container[str]) -> dict[str, Closed]:
        """Return an issue's blockers, without a request if neither it nor the listing shows that they have changed.

        Adding or removing a blocker changes the issue's time, but closing or reopening one does not.
        """
        name, now = f"issues/{issue.number}/blockers", time.time()
        known = self._memos.get(name, _KnownBlockers)
        # Times are in whole seconds, so a second change could have the same time as a very recent one.
        is_settled = now - issue.updated_at.timestamp() > 2
        version = f"{issue.updated_at} {is_settled} {(int(now) + issue.number * 7) // RECHECK_SECONDS}"
        agrees = all((ref in known_open) == (closed is None) for ref, closed in known.states.items())
        if is_settled and known.version == version and agrees:
            return known.states
        if (found := _KnownBlockers(version=version, states=self._blockers(issue))) != known:
            self._memos.put(name, found)
        return found.states

    def _blockers(self, issue: Issue) -> dict[str, Closed]:
        try:
            path = f"{self._repo.path}/issues/{issue.number}/dependencies"
            found: list[ListedIssue] = self._client.pages(path, ListedIssue)  # type: ignore[arg-type]
        except NotFound:  # the repository has dependencies turned off
            return {}
        blockers = [each for each in found if isinstance(each, Issue)]
        if len(blockers) < len(found):
            raise Rejected("one of them is in a repository that the token may not read")
        return {self._repo.ref(each.repository.full_name, each.number): each.closed for each in blockers}
