"""Finds out whether an issue's text has changed since a moment. Gitea's API keeps no record of edits to a body."""

import re
from datetime import datetime

from pydantic import BaseModel

from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.issues import Issue
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.lifecycle.spec import Spec

KEPT_SIGHTINGS = 100


class _Sightings(BaseModel):
    digests: dict[datetime, str] = {}
    """The digest of an issue's text as it was first seen with each time of its last change."""


class _Revision(BaseModel):
    name: str
    """A line of HTML, with its author and its time."""


class _History(BaseModel):
    results: list[_Revision] | None


class Edits:
    def __init__(self, client: Client, memos: Memos) -> None:
        self._client, self._memos = client, memos

    def note(self, issue: Issue) -> None:
        """Remember the text of a labelled issue. A later comment would hide that the label was its last change."""
        if issue.labels and issue.updated_at not in (digests := self._sightings(issue)):
            kept = dict([*digests.items()][-KEPT_SIGHTINGS:]) | {issue.updated_at: _digest(issue)}
            self._memos.put(f"issues/{issue.number}/sightings", _Sightings(digests=kept))

    def is_unchanged_since(self, issue: Issue, moments: list[datetime]) -> bool:
        """Say whether the body is known to be as it was at one of these moments, at which it got a label."""
        if not moments:
            return False
        if (edits := self._history(issue)) is not None:
            return all(edited < max(moments) for edited in edits)
        self.note(issue)
        digests = self._sightings(issue)
        return any(digests.get(moment) == _digest(issue) for moment in moments)

    def _sightings(self, issue: Issue) -> dict[datetime, str]:
        return self._memos.get(f"issues/{issue.number}/sightings", _Sightings).digests

    def _history(self, issue: Issue) -> list[datetime] | None:
        """Return the times in the "edited" menu of the issue's page. None unless anyone may read that page."""
        path = f"/{issue.repository.full_name}/issues/{issue.number}/content-history/list?comment_id=0"
        try:
            revisions = _History.model_validate_json(self._client.public_page(path) or b"").results or []
            times = [re.findall(r'datetime="([^"]+)"', revision.name)[-1] for revision in revisions]
            return [datetime.fromisoformat(time) for time in times]
        except (ValueError, IndexError):  # it is no part of the API, so another version may show it differently
            return None


def _digest(issue: Issue) -> str:
    return Spec(source="issue", title=issue.title, body=issue.body or "").digest
