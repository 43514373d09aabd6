"""Reads who has written, edited, labelled and reviewed on GitHub. Its `author_association` proves no write access."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from pydantic import BaseModel, Field

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.github import pictures
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.remarks import Remark
from subsched_dagster.forges.shared.api import Label, User, Written
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.people import ForgePeople, Labelling, Review
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import Thread
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task

_HISTORY = (
    "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name){issue(number:$number)"
    "{title body createdAt lastEditedAt author{login} editor{login}}}}"
)


_REACTION = (
    "mutation($id:ID!,$content:ReactionContent!)"
    "{addReaction(input:{subjectId:$id,content:$content}){reaction{content}}}"
)


class _Ignored(BaseModel):
    pass


class _LineComment(Written):
    path: str
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None
    line: int | None = None
    original_line: int | None = None


class _Permission(BaseModel):
    permission: str


class _Event(BaseModel):
    event: str
    created_at: datetime
    actor: User | None = None
    label: Label | None = None


class _History(BaseModel):
    title: str
    body: str
    created_at: datetime = Field(alias="createdAt")
    edited_at: datetime | None = Field(alias="lastEditedAt")
    author: User | None
    editor: User | None


class _HistoryReply(BaseModel):
    data: dict[str, dict[str, _History]]


class GitHubPeople(ForgePeople):
    def __init__(self, client: Client, repo: Repo, settings: Settings, memos: Memos) -> None:
        super().__init__(client, repo, settings, memos)
        self._client = client

    def vouched_for(self, key: str, spec: Spec, labels: Iterable[str]) -> bool:
        owner, name = self._repo.details.full_name.split("/")
        variables = {"owner": owner, "name": name, "number": int(key)}
        issue = self._client.query(_HISTORY, variables, _HistoryReply).data["repository"]["issue"]
        if (issue.title, issue.body) != (spec.title, spec.body):
            raise Outage(FORGE, f"#{key} is being edited")
        events = self._events(key)
        renames = [(event.created_at, event.actor) for event in events if event.event == "renamed"]
        # Only the last editor is known, and an author can always edit, so each edit counts as the author's too.
        changes = [*renames, *((issue.edited_at, user) for user in (issue.editor, issue.author) if issue.edited_at)]
        outsiders = [at for at, user in changes if not self.trusted(user)]
        if not outsiders and self.trusted(issue.author):
            return True
        approvals = self._approvals(_labellings_in(events), spec, labels)
        return any(all(edited < approved for edited in outsiders) for approved in approvals)

    def _labellings(self, key: str) -> list[Labelling]:
        return _labellings_in(self._events(key))

    def _events(self, key: str) -> list[_Event]:
        return self._client.pages(f"{self._repo.path}/issues/{key}/events", _Event)

    def _reviews(self, number: int) -> Iterator[Remark]:
        path = f"{self._repo.path}/pulls/{number}"
        reviews = self._client.pages(f"{path}/reviews", Review)
        unsent = {review.id for review in reviews if review.state in ("PENDING", "DISMISSED")}
        yield from (self._remark("review", each) for each in reviews if each.says_something and each.id not in unsent)
        for each in self._client.pages(f"{path}/comments", _LineComment) if reviews else ():
            if each.pull_request_review_id not in unsent:
                thread = Thread(id=each.in_reply_to_id or each.id, path=each.path, line=each.line or each.original_line)
                yield self._remark("line", each, thread)

    def _reply_in(self, number: int, thread: Thread, text: str) -> None:
        self._client.write("POST", f"{self._repo.path}/pulls/{number}/comments/{thread.id}/replies", {"body": text})

    def _react(self, number: int, remark: Remark, reaction: str) -> None:
        if remark.kind == "review":  # which REST has no reactions for
            content = "EYES" if reaction == "eyes" else "THUMBS_UP"
            self._client.query(_REACTION, {"id": remark.node, "content": content}, _Ignored)
            return
        path = f"{self._repo.path}/{'pulls' if remark.kind == 'line' else 'issues'}/comments/{remark.id}/reactions"
        self._client.write("POST", path, {"content": reaction})

    def label(self, number: int, names: Sequence[str]) -> None:
        self._client.write("POST", f"{self._repo.path}/issues/{number}/labels", {"labels": list(names)})

    def unlabel(self, number: int, name: str) -> None:
        with suppress(NotFound):
            self._client.write("DELETE", f"{self._repo.path}/issues/{number}/labels/{quote(name, safe='')}")

    def picture(self, link: str, task: Task) -> bytes:
        return pictures.picture(self._client, self._repo, link, task)

    def _ask_may_write(self, login: str) -> bool:
        try:
            found = self._client.get(f"{self._repo.path}/collaborators/{login}/permission", _Permission)
        except NotFound:
            return False
        return found.permission in ("admin", "write")


def _labellings_in(events: Iterable[_Event]) -> list[Labelling]:
    labelled = (event for event in events if event.event == "labeled")
    return [Labelling(event.label.name, event.created_at, event.actor) for event in labelled if event.label]
