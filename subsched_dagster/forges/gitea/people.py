"""Reads who has written, edited, labelled and reviewed on Gitea."""

from collections.abc import Iterable, Iterator

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.edits import Edits
from subsched_dagster.forges.gitea.issues import Event, Issue
from subsched_dagster.forges.gitea.memos import Memos
from subsched_dagster.forges.gitea.writers import Writers
from subsched_dagster.forges.shared.api import Written
from subsched_dagster.forges.shared.people import ForgePeople, Labelling, Remark
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.spec import Spec


class _Review(Written):
    state: str
    dismissed: bool = False
    comments_count: int = 0


class _LineComment(Written):
    path: str
    position: int = 0
    """The line's number. On a line that was removed it is 0, and `original_position` has the old number."""
    original_position: int = 0


class GiteaPeople(ForgePeople):
    def __init__(self, client: Client, repo: Repo, memos: Memos) -> None:
        super().__init__(client, repo)
        self._client, self._edits, self.writers = client, Edits(client, memos), Writers(client, repo)

    def vouched_for(self, key: str, spec: Spec, labels: Iterable[str]) -> bool:
        issue = self._client.get(f"{self._repo.path}/issues/{key}", Issue)
        if (issue.title, issue.body or "") != (spec.title, spec.body):
            raise Outage(FORGE, f"#{key} is being edited")
        events = self._timeline(key)
        renames = [each.created_at for each in events if each.type == "change_title" and not self.trusted(each.user)]
        if not renames and self.trusted(issue.author):
            return True
        approvals = self._approvals(_labellings_in(events), spec, labels)
        return self._edits.is_unchanged_since(issue, [at for at in approvals if all(each < at for each in renames)])

    def _labellings(self, key: str) -> list[Labelling]:
        # Before the label lifts the hold, after which a status comment could hide that it was the last change.
        self._edits.note(self._client.get(f"{self._repo.path}/issues/{key}", Issue))
        return _labellings_in(self._timeline(key))

    def _timeline(self, number: int | str) -> list[Event]:
        return self._client.pages(f"{self._repo.path}/issues/{number}/timeline", Event)

    def _remarks(self, number: int) -> Iterator[Remark]:
        path = f"{self._repo.path}/pulls/{number}/reviews"
        reviews = [review for review in self._client.pages(path, _Review) if review.state != "PENDING"]
        # Gitea also marks a review as dismissed when its author writes another. Only the timeline shows a person's act.
        events = self._timeline(number) if any(review.dismissed for review in reviews) else []
        dismissed = {event.review_id for event in events if event.type == "dismiss_review"}
        for review in reviews:
            if review.dismissed and review.id in dismissed:
                continue
            if review.state in ("REQUEST_CHANGES", "COMMENT"):
                yield Remark(review)
            if review.comments_count:
                comments = self._client.get(f"{path}/{review.id}/comments", list[_LineComment])
                for comment in sorted(comments, key=lambda comment: comment.id):
                    yield Remark(comment, comment.path, comment.position or comment.original_position)

    def _ask_may_write(self, login: str) -> bool:
        return self.writers.has(login)


def _labellings_in(events: Iterable[Event]) -> list[Labelling]:
    added = (event for event in events if event.type == "label" and event.body == "1")
    return [Labelling(event.label.name, event.created_at, event.user) for event in added if event.label]
