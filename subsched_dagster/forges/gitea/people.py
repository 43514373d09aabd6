"""Reads who has written, edited, labelled and reviewed on Gitea."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import httpx

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.edits import Edits
from subsched_dagster.forges.gitea.issues import Event, Issue
from subsched_dagster.forges.gitea.labels import label_ids
from subsched_dagster.forges.gitea.writers import Writers
from subsched_dagster.forges.remarks import Remark
from subsched_dagster.forges.shared.api import Written
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.people import ForgePeople, Labelling, Review
from subsched_dagster.forges.shared.pictures import download, is_on
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import Thread
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task

_ATTACHED = re.compile(r"(?:^|/)(attachments/[0-9a-f-]{36})$")


class _Review(Review):
    dismissed: bool = False
    comments_count: int = 0


class _LineComment(Written):
    path: str
    position: int = 0
    """The line's number. On a line that was removed it is 0, and `original_position` has the old number."""
    original_position: int = 0


class GiteaPeople(ForgePeople):
    def __init__(self, client: Client, repo: Repo, settings: Settings, memos: Memos) -> None:
        super().__init__(client, repo, settings, memos)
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

    def _reviews(self, number: int) -> Iterator[Remark]:
        path = f"{self._repo.path}/pulls/{number}/reviews"
        reviews = [review for review in self._client.pages(path, _Review) if review.state != "PENDING"]
        # Gitea also marks a review as dismissed when its author writes another. Only the timeline shows a person's act.
        events = self._timeline(number) if any(review.dismissed for review in reviews) else []
        dismissed = {event.review_id for event in events if event.type == "dismiss_review"}
        threads: dict[tuple[str, int, int], Thread] = {}  # Gitea shows all the comments on one line as a thread
        for review in reviews:
            if review.dismissed and review.id in dismissed:
                continue
            if review.says_something:
                yield self._remark("review", review)
            comments = (
                self._client.get(f"{path}/{review.id}/comments", list[_LineComment]) if review.comments_count else []
            )
            for each in sorted(comments, key=lambda comment: comment.id):
                line = each.position or each.original_position
                thread = Thread(id=each.id, path=each.path, line=line, on_removed_line=not each.position)
                yield self._remark("line", each, threads.setdefault((each.path, each.position, line), thread))

    def _reply_in(self, number: int, thread: Thread, text: str) -> None:
        comment = {
            "path": thread.path,
            "body": text,
            "old_position" if thread.on_removed_line else "new_position": thread.line,
        }
        self._client.write(
            "POST", f"{self._repo.path}/pulls/{number}/reviews", {"event": "COMMENT", "comments": [comment]}
        )

    def _react(self, number: int, remark: Remark, reaction: str) -> None:
        comments = [remark.id]
        if remark.kind == "review":  # whose text is a comment with another id
            comments = [
                each.id for each in self._timeline(number) if (each.type, each.review_id) == ("review", remark.id)
            ]
        for comment in comments:
            self._client.write("POST", f"{self._repo.path}/issues/comments/{comment}/reactions", {"content": reaction})

    def label(self, number: int, names: Sequence[str]) -> None:
        ids = label_ids(self._client, self._repo, names)
        self._client.write("POST", f"{self._repo.path}/issues/{number}/labels", {"labels": ids})

    def unlabel(self, number: int, name: str) -> None:
        path = f"{self._repo.path}/issues/{number}"
        for label in self._client.get(path, Issue).labels or ():
            if label.name.casefold() == name.casefold():
                self._client.write("DELETE", f"{path}/labels/{label.id}")

    def picture(self, link: str, task: Task) -> bytes:
        site = self._client.site

        def access(url: httpx.URL) -> Mapping[str, str] | None:
            if not is_on(url, site):
                return None
            return {"Authorization": f"token {self._client.token}"} if _ATTACHED.search(url.path) else {}

        # Its editor writes a relative address, or one with the name by which the server knows itself.
        is_own = link.startswith(("/", "attachments/", "/".join((task.spec.url or site).split("/")[:3]) + "/"))
        attached = _ATTACHED.search(link) if is_own and not link.startswith("//") else None
        return download(f"{site}/{attached[1]}" if attached else link, access)

    def _ask_may_write(self, login: str) -> bool:
        return self.writers.has(login)


def _labellings_in(events: Iterable[Event]) -> list[Labelling]:
    added = (event for event in events if event.type == "label" and event.body == "1")
    return [Labelling(event.label.name, event.created_at, event.user) for event in added if event.label]
