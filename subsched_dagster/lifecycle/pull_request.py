"""What is known of a task's pull request, and what has been said on the forge."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from subsched_dagster.lifecycle.record import Record


class PullRequest(Record):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    head: str
    base: str = ""
    mergeable: bool | None = None
    merged_at: datetime | None = None
    author: str = ""
    merge_commit: str | None = None
    """The base's tip once this was merged."""


class MergeRequest(Record):
    """A person's order to merge one head."""

    head: str
    by: str
    at: datetime
    comment: str | None = None
    """The comment that gave it. Editing or deleting that takes it back."""
    despite: frozenset[str] = frozenset()
    """The objections that had been shown when it was given."""


class Objection(Record):
    """Something that a person has said or done, and that only a person can set aside."""

    name: str
    words: str
    at: datetime | None = None


class Clearance(Record):
    """What the forge has for and against merging one head."""

    head: str
    approved: bool = False
    """By a writer, of this head or of one with the same change."""
    obstacle: str = ""
    """It stops any merge."""
    is_passing: bool = False
    """The obstacle ends by itself."""
    objections: tuple[Objection, ...] = ()
    withdrawn: str | None = None
    """The comment that asked for the merge, if it no longer does."""
    has_ci: bool = False
    sight: str = ""
    """A digest of the reviews, the checks and the method."""
    refusal: str = ""
    """Why the forge would not merge it. That stands until the sight changes."""
    enqueued: bool = False
    """It is in the forge's merge queue."""


class Thread(Record):
    """A conversation on one line of a pull request."""

    id: int
    """Its first comment."""
    path: str
    line: int | None = None
    on_removed_line: bool = False


class Round(Record):
    """Work that was merged before its issue was taken up again."""

    url: str
    summary: str


class Followup(Record):
    """What subsched has seen and said on the forge about one task."""

    heard: frozenset[str] = frozenset()
    """The reviews, comments and labels that have been acted on."""
    owes_reply: bool = False
    """A revision is under way, and the pull request gets a comment once that is pushed."""
    asked_in: tuple[Thread | None, ...] = ()
    """Where that revision was asked for. None stands for the pull request's own conversation."""
    revised: bool = False
    """Commits have been pushed that the reply has yet to mention."""
    description: dict[str, str] = Field(default_factory=dict)
    """The parts of the pull request's text as subsched last wrote them, by name."""
    title: str | None = None
    """The pull request's title as subsched last wrote it."""
    reworded: bool = False
    """The last revision has changed its title or its text, and no commit."""
    base: str | None = None
    """The branch that subsched last aimed the pull request at."""
    drafted: bool = False
    """subsched has made the pull request a draft, because its tests are weakened."""
    troubles: dict[str, str] = Field(default_factory=dict)
    """What the last poll could not do for this one issue or pull request, and why."""
    rediscovered: bool = False
    """The operator wants the task done although a pull request for it was merged before it was queued."""
    merged_aside: bool = False
    """One of its pull requests was merged into a branch of the stack, which may or may not have reached the base."""
    pushed_at: datetime | None = None
    ci: str | None = None
    """The state of CI, in words."""
    repaired: tuple[str, ...] = ()
    """The head commits whose failed CI has gone to revision."""
    unmergeable: str | None = None
    """The head and base that were last rebased for a conflict."""
    clearance: Clearance | None = None
    """Kept only while something may merge the pull request."""
    comment_digest: str | None = None
    """A hash of the issue's status comment as last written."""
    announced: str | None = None
    """The hold that last got a comment."""
    flagged: tuple[int, ...] = ()
    """The issue and the pull request, where subsched has put the label of a hold on them."""
