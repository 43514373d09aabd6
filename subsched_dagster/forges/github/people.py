"""Reads what people have said on GitHub, and posts comments.

Only those with write access may steer an agent. GitHub's `author_association` does not prove that access.
"""

from collections.abc import Iterable
from datetime import datetime
from functools import cache

from pydantic import BaseModel, Field

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.replies import Label
from subsched_dagster.forges.github.repo import GitHubRepo
from subsched_dagster.forges.markup import visible
from subsched_dagster.lifecycle.spec import Spec

_HISTORY = (
    "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name){issue(number:$number)"
    "{title body createdAt lastEditedAt author{login} editor{login}}}}"
)


class User(BaseModel):
    login: str


class GitHubComment(BaseModel):
    id: int
    body: str | None = None
    user: User | None = None
    created_at: datetime | None = None

    @property
    def is_ours(self) -> bool:
        return (self.body or "").startswith(MARKER)


class _Review(GitHubComment):
    state: str


class _LineComment(GitHubComment):
    path: str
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


class GitHubPeople:
    def __init__(self, client: Client, repo: GitHubRepo) -> None:
        self._client, self._repo = client, repo
        self._may_write = cache(self._ask_permission)

    def trusted(self, user: User | None) -> bool:
        """Say whether a user has write access."""
        return user is not None and self._may_write(user.login)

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
        approving = {label.casefold() for label in labels} & {label.casefold() for label in spec.labels}
        return any(
            event.event == "labeled"
            and event.label is not None
            and event.label.name.casefold() in approving
            and all(at < event.created_at for at in outsiders)
            and self.trusted(event.actor)
            for event in events
        )

    def last_labelled(self, key: str) -> datetime | None:
        return max((event.created_at for event in self._events(key) if event.event == "labeled"), default=None)

    def _events(self, key: str) -> list[_Event]:
        return self._client.pages(f"{self._repo.path}/issues/{key}/events", _Event)

    def comments(self, number: int | str) -> list[GitHubComment]:
        found = self._client.pages(f"{self._repo.path}/issues/{number}/comments", GitHubComment)
        return [
            comment for comment in found if (comment.is_ours and self._is_by_bot(comment)) or self.trusted(comment.user)
        ]

    def review_feedback(self, number: int) -> dict[str, str]:
        path, feedback = f"{self._repo.path}/pulls/{number}", {}
        # On their own pull request, which one opened with their token is, a person can only "Comment".
        reviews = self._client.pages(f"{path}/reviews", _Review)
        unsent = {review.id for review in reviews if review.state in ("PENDING", "DISMISSED")}
        for review in reviews:
            asks = review.state in ("CHANGES_REQUESTED", "COMMENTED") and not review.is_ours
            if asks and (text := visible(review.body or "")) and self.trusted(review.user):
                feedback[f"review:{review.id}"] = text
        for comment in self._client.pages(f"{path}/comments", _LineComment):
            stands = not comment.is_ours and comment.pull_request_review_id not in unsent
            if stands and (text := visible(comment.body or "")) and self.trusted(comment.user):
                line = comment.line or comment.original_line
                feedback[f"line:{comment.id}"] = f"{comment.path}{f':{line}' if line else ''}: {text}"
        return feedback

    def post(self, number: int | str, text: str, known: int | None = None) -> int:
        """Edit the `known` comment, or add one if there is none or someone has deleted it. Return its id."""
        if known:
            try:
                return self._client.send(
                    "PATCH", f"{self._repo.path}/issues/comments/{known}", {"body": text}, GitHubComment
                ).id
            except NotFound:
                pass
        return self._client.send(
            "POST", f"{self._repo.path}/issues/{number}/comments", {"body": text}, GitHubComment
        ).id

    def _is_by_bot(self, comment: GitHubComment) -> bool:
        """Say whether a bot wrote a comment. An App's token comments as one, and a bot has no permission to show."""
        return comment.user is not None and comment.user.login.endswith("[bot]")

    def _ask_permission(self, login: str) -> bool:
        try:
            found = self._client.get(f"{self._repo.path}/collaborators/{login}/permission", _Permission)
        except NotFound:
            return False
        return found.permission in ("admin", "write")
