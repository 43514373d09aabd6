"""Comments and reviews. Callers hold the lock."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from .messages import Refusal
from .state import Issue, Pull

REVIEW_STATES = ("CHANGES_REQUESTED", "COMMENTED", "APPROVED", "PENDING")


@dataclass
class Comment:
    id: int
    body: str
    author: str
    item: Issue = field(repr=False)
    created_at: datetime
    updated_at: datetime


@dataclass
class LineComment:
    id: int
    path: str
    line: int | None
    body: str
    review: "Review" = field(repr=False, compare=False)
    in_reply_to: int | None = None


@dataclass
class Review:
    id: int
    state: str
    body: str
    author: str
    pull: Pull = field(repr=False)
    sha: str
    created_at: datetime
    comments: list[LineComment] = field(default_factory=list)


class Discussion:
    def __init__(self, state):
        self.state = state
        self._ids = itertools.count(7_000_001)
        self._comments = {}
        self._reviews = []
        self.reactions = defaultdict(set)
        """By the id of a comment or a review."""

    def comments(self, item):
        return [comment for comment in self._comments.values() if comment.item is item]

    def comment(self, item, body, author):
        _check_body(body)
        self.state.touch(item)
        comment = Comment(next(self._ids), body, author, item, item.updated_at, item.updated_at)
        self._comments[comment.id] = comment
        return comment

    def edit(self, comment_id, body):
        comment = self._find(comment_id)
        _check_body(body)
        self.state.touch(comment.item)
        comment.body, comment.updated_at = body, comment.item.updated_at
        return comment

    def delete(self, comment_id):
        self.state.touch(self._find(comment_id).item)
        del self._comments[comment_id]

    def reviews(self, pull):
        return [review for review in self._reviews if review.pull is pull]

    def line_comments(self, pull):
        return [comment for review in self.reviews(pull) for comment in review.comments]

    def review(self, pull, state, body, comments, author):
        if state not in REVIEW_STATES:
            raise ValueError(f"A review's state is one of {REVIEW_STATES}, not {state!r}")
        if author == pull.author and state in ("APPROVED", "CHANGES_REQUESTED"):
            raise Refusal(422, "Can not approve or request changes on your own pull request")
        self.state.sync()
        self.state.touch(pull)
        review = Review(next(self._ids), state, body, author, pull, pull.head_sha, pull.updated_at)
        review.comments = [LineComment(next(self._ids), path, line, text, review) for path, line, text in comments]
        self._reviews.append(review)
        return review

    def reply(self, pull, first_id, body, author):
        """A reply makes a review of its own, with no text. Only a thread's first comment takes one."""
        first = next((each for each in self.line_comments(pull) if each.id == first_id and not each.in_reply_to), None)
        if not first:
            raise Refusal(404, "Not Found")
        _check_body(body)
        (comment,) = self.review(pull, "COMMENTED", "", [(first.path, first.line, body)], author).comments
        comment.in_reply_to = first_id
        return comment

    def react(self, kind, comment_id, content):
        """The two kinds of comment have an endpoint each."""
        lines = {comment.id for review in self._reviews for comment in review.comments}
        if comment_id not in (lines if kind == "pulls" else self._comments):
            raise Refusal(404, "Not Found")
        self.reactions[comment_id].add(content)

    def _find(self, comment_id):
        comment = self._comments.get(comment_id)
        if comment is None or comment.item.number not in self.state.issues | self.state.pulls:
            raise Refusal(404, "Not Found")
        return comment


def _check_body(body):
    if not isinstance(body, str) or not body.strip():
        raise Refusal(422, resource="IssueComment", code="missing_field", field="body")
    if len(body) > 65_536:
        message = "Body is too long (maximum is 65536 characters)"
        raise Refusal(422, resource="IssueComment", code="unprocessable", field="data", message=message)
