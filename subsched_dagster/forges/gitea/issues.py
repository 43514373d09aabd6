"""Models the fields of Gitea's issues that subsched reads."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from subsched_dagster.forges.shared.api import Label, User, Written
from subsched_dagster.forges.shared.tracker import Closed

# Gitea has no reason for closing, so people say it with a label. These are the ones in its two built-in sets.
_NOT_PLANNED = re.compile(r"(.*/)?(won'?t ?fix|duplicate|invalid|abandoned)", re.IGNORECASE)


class _Home(BaseModel):
    full_name: str


class _MergeMark(BaseModel):
    merged: bool


class Issue(Written):
    number: int
    title: str
    html_url: str
    state: str
    labels: list[Label] | None = None
    updated_at: datetime
    comments: int = 0
    pull_request: _MergeMark | None = None
    repository: _Home

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels or ()]

    @property
    def closed(self) -> Closed:
        if self.state == "open":
            return None
        if self.pull_request:
            return "completed" if self.pull_request.merged else "not_planned"
        return "not_planned" if any(map(_NOT_PLANNED.fullmatch, self.label_names)) else "completed"


class Unreadable(BaseModel):
    """An entry of a list that is no valid `Issue`. A blocker that the token may not see is one, with the number 0."""

    number: int


ListedIssue = Annotated[Issue | Unreadable, Field(union_mode="left_to_right")]


class Event(BaseModel):
    """An entry of an issue's or a pull request's timeline."""

    id: int
    type: str
    created_at: datetime
    user: User | None = None
    body: str | None = None
    """For a label, "1" if it was added, and empty if it was removed."""
    label: Label | None = None
    review_id: int | None = None
    old_ref: str | None = None
