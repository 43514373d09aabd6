"""A task: what was asked, how far it has come, and what holds it."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from subsched_dagster.core.contest import Contest
from subsched_dagster.core.outcome import Review
from subsched_dagster.core.record import Record
from subsched_dagster.core.spec import Spec
from subsched_dagster.text import display


class Stage(StrEnum):
    PLAN = "plan"
    PLAN_REVIEW = "plan_review"
    IMPLEMENTATION = "implementation"
    REVISION = "revision"
    VERIFICATION = "verification"
    PR_REVIEW = "pr_review"
    PULL_REQUEST = "pull_request"
    MERGE = "merge"

    @property
    def role(self) -> str:
        """Its name in the settings and in `SUBSCHED_STAGE`."""
        return "planning" if self is Stage.PLAN else self.value


PASS_STAGES = tuple(stage for stage in Stage if stage is not Stage.MERGE)
REVIEWS = (Stage.PLAN_REVIEW, Stage.PR_REVIEW)
_BY_AGENT = (Stage.PLAN, Stage.IMPLEMENTATION, Stage.REVISION, *REVIEWS)


class HoldCode(StrEnum):
    CANCELLED = "cancelled"
    RETRY = "retry"
    AGENT_ASKED = "agent_asked"
    AGENT_FAILED = "agent_failed"
    COMMAND_FAILED = "command_failed"
    NO_PROGRESS = "no_progress"
    NO_CHANGE = "no_change"
    GATE_FAILED = "gate_failed"
    CONFLICT = "conflict"
    OUT_OF_TIME = "out_of_time"
    PR_CLOSED = "pr_closed"
    UNUSABLE = "unusable"
    REJECTED = "rejected"
    REVIEW_LIMIT = "review_limit"
    CI_FAILED = "ci_failed"
    PLAN_APPROVAL = "plan_approval"
    PROTECTED = "protected"
    UNTRUSTED = "untrusted"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    PICK = "pick"


FAILURES = frozenset(
    (
        *(HoldCode.AGENT_FAILED, HoldCode.COMMAND_FAILED, HoldCode.TIMED_OUT, HoldCode.NO_PROGRESS, HoldCode.NO_CHANGE),
        *(HoldCode.GATE_FAILED, HoldCode.CONFLICT, HoldCode.OUT_OF_TIME, HoldCode.REVIEW_LIMIT, HoldCode.CRASHED),
    )
)
"""The other holds are questions and approvals, which nothing but a person stands in for."""


class Hold(Record):
    code: HoldCode
    reason: str
    until: datetime | None = None
    """With none, only a person lifts it."""
    since: datetime | None = None
    covers: "Hold | None" = None
    """For a cancellation or a closed pull request: the hold that is back when this one ends."""


class Claim(Record):
    """The right to work on a task. `dispatch` reserves it, and a run takes it over."""

    expires_at: datetime
    run_id: str | None = None
    since: datetime | None = None
    """When the current stage began."""
    agent: str | None = None
    """The agent leased for the current stage."""
    competitors: tuple[str, ...] = ()
    """Those leased for a competition's running slots."""
    width: int = 1
    """How much of the concurrency it takes."""
    contained: bool = False
    """Its commands run in containers, which outlive a killed worker."""
    doubted: bool = False
    """It has expired, and been given a little longer in case its machine has only slept."""
    stop: bool = False
    """Asks the worker to stop and keep the work."""
    integrating: bool = False
    """This task's turn at the integration branch, from its rebase until its delivery."""

    @property
    def leases(self) -> tuple[str, ...]:
        return (self.agent, *self.competitors) if self.agent else self.competitors


class Counters(Record):
    """What a task has spent since a person last looked at it."""

    agent_failures: dict[str, int] = Field(default_factory=dict)
    verification_failures: int = 0
    empty_results: int = 0
    interruptions: int = 0
    retries: int = 0
    regates: int = 0
    plan_rejections: int = 0
    review_cycles: int = 0
    ci_repairs: int = 0
    comment_rounds: int = 0
    delays: int = 0
    cut_off_calls: int = 0
    """Agent calls in a row that an outage, or trouble that only this task meets, has cut off."""
    idle_switches: int = 0
    runtime_seconds: float = 0


class Commits(Record):
    seed: str | None = None
    """What the workspace was cloned at."""
    head: str | None = None
    """The accepted work."""
    base: str | None = None
    """The base commit that `head` builds on."""
    verified: str | None = None
    pushed: str | None = None
    """The remote branch's tip, as last seen or written."""
    seen: str | None = None
    """A person's tip that a poll has seen, and that the work has yet to follow, even if the branch is deleted."""
    theirs: str | None = None
    """A tip that a person pushed. Its history is never rewritten."""
    patch: str | None = None
    """Names the lines that the verified change adds and removes, so that a rebase keeps its approvals."""
    reviewed: str | None = None
    waived: str | None = None
    """The patch that the operator has approved past the guards."""
    conflicted: tuple[str, ...] = ()
    """The files in which an agent has been asked to resolve a conflict."""
    squash: bool = False
    """The history holds something that the forge rejects, so only its result may be pushed."""


class PullRequest(Record):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    head: str
    base: str = ""
    mergeable: bool | None = None


class Brief(Record):
    """The text that agents are given."""

    title: str
    body: str
    comments: tuple[str, ...] = ()


class Followup(Record):
    """What has been seen and said on GitHub."""

    heard: frozenset[str] = frozenset()
    """The reviews and comments that have been acted on."""
    owes_reply: bool = False
    revised: bool = False
    """Commits have been pushed that the reply has yet to mention."""
    description: dict[str, str] = Field(default_factory=dict)
    """The parts of the pull request's text as subsched last wrote them, by name."""
    base: str | None = None
    """The branch that subsched last aimed the pull request at."""
    troubles: dict[str, str] = Field(default_factory=dict)
    """What the last poll could not do for this one issue or pull request, and why."""
    rediscovered: bool = False
    """A pull request that was merged before it was queued has not delivered it."""
    merged_aside: bool = False
    """A pull request of its was merged into a branch of the stack, which may or may not have reached the base."""
    pushed_at: datetime | None = None
    ci: str | None = None
    repaired: tuple[str, ...] = ()
    """The head commits whose failed CI has gone to revision."""
    unmergeable: str | None = None
    """The head and base that were last rebased for a conflict."""
    comment_id: int | None = None
    comment_digest: str | None = None


class Task(Record):
    project: str
    key: str
    spec: Spec
    version: int = 0
    stage: Stage | None = Stage.IMPLEMENTATION
    """The next stage; none once the task is complete."""
    hold: Hold | None = None
    claim: Claim | None = None
    dispatches: int = 0
    counters: Counters = Counters()
    commits: Commits = Commits()
    agent: str | None = None
    """The agent that worked on it last."""
    feedback: str = ""
    """Why the last attempt was sent back; part of the next prompt."""
    notes: tuple[str, ...] = ()
    """The operator's answers; part of every prompt."""
    summary: str = ""
    last_summary: str = ""
    brief: Brief | None = None
    """An issue's text as it was last found to be trusted. A poll never changes it."""
    approved_text: str | None = None
    """The digest of the text that the operator has approved, or named the issue with."""
    plan: str = ""
    plan_approved: bool = False
    """By a person."""
    planned_files: tuple[str, ...] = ()
    review: Review | None = None
    contest: Contest | None = None
    pr: PullRequest | None = None
    stack: dict[str, str] = Field(default_factory=dict)
    """The open pull requests that its work builds on: each task's key, and its head."""
    followup: Followup = Followup()
    changed: tuple[str, ...] = ()
    """The files that its work has changed so far."""
    added: dict[str, Spec] = Field(default_factory=dict)
    """Tasks to queue once it is complete."""
    requested: bool = False
    """Launched by hand, so it goes ahead of the queue and the window."""
    wave: int | None = None
    """The one that it started in."""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    results: int = 0
    """How many stage results have been stored."""
    lost_blockers: tuple[str, ...] = ()
    """Delivered blockers that the base no longer has. The operator has been told, and may go on without them."""
    worked_ms: int = 0
    retries: int = 0
    setback: str | None = None
    """Why its next pass is a retry."""

    @property
    def is_issue(self) -> bool:
        return self.spec.source == "issue"

    @property
    def complete(self) -> bool:
        return self.stage is None

    @property
    def cancelled(self) -> bool:
        return self.hold is not None and self.hold.code is HoldCode.CANCELLED

    @property
    def needs_human(self) -> bool:
        return self.given_up and not self.skipped and not self.replaced

    @property
    def given_up(self) -> bool:
        """Only `resolve`, or another answer of a person, makes it go on."""
        return self.hold is not None and self.hold.until is None and not self.cancelled

    @property
    def failed(self) -> bool:
        return self.hold is not None and self.hold.code in FAILURES and self.pr is None

    @property
    def skipped(self) -> bool:
        return self.spec.policy.optional and self.failed

    @property
    def replaced(self) -> bool:
        """It has failed, and its fallback stands in."""
        return self.spec.policy.fallback is not None and self.failed and not self.spec.policy.optional

    @property
    def under_way(self) -> bool:
        return self.claim is not None or self.pr is not None or self.complete

    @property
    def competing(self) -> bool:
        """Its next stage is a competition. Work that has come back to the agent is not competed for again."""
        if self.stage is not Stage.IMPLEMENTATION or self.commits.seed or self.commits.head or self.pr:
            return False
        return self.spec.policy.competitive or bool(self.contest and not self.contest.renewable)

    @property
    def needs_agent(self) -> bool:
        approved = self.stage is Stage.PR_REVIEW and self.reviewed
        by_agent = self.spec.command is None or bool(self.contest and self.contest.awaits_judge)
        return self.stage in _BY_AGENT and by_agent and not approved

    @property
    def begun(self) -> bool:
        return self.commits.seed is not None or bool(self.plan) or self.pr is not None or self.contest is not None

    @property
    def awaits_implementation(self) -> bool:
        """It has a plan, and no work has been done by it."""
        return (
            self.stage is Stage.IMPLEMENTATION
            and bool(self.plan)
            and not (self.commits.seed or self.contest or self.pr)
        )

    @property
    def reviewed(self) -> bool:
        return self.commits.patch is not None and self.commits.reviewed == self.commits.patch

    @property
    def text(self) -> Brief:
        if self.brief is None and self.is_issue:
            return Brief(title=self.name, body="")
        return self.brief or Brief(title=self.spec.title, body=self.spec.body)

    @property
    def name(self) -> str:
        return display(self.key)

    @property
    def slug(self) -> str:
        return f"issue-{self.key}" if self.is_issue else f"task-{self.key}"

    @property
    def branch(self) -> str:
        return f"subsched/{self.slug}"

    def counting(self, **changes: Any) -> Self:
        return self.but(counters=self.counters.but(**changes))

    def told(self, feedback: str) -> Self:
        """Adds to the feedback that no agent has acted on yet."""
        return self.but(feedback="\n\n".join(filter(None, [self.feedback, feedback])))

    def following(self, **changes: Any) -> Self:
        return self.but(followup=self.followup.but(**changes))

    def seeing(self, pr: PullRequest) -> Self:
        """Take in the pull request as the forge shows it now."""
        return self.but(pr=pr).at(seen=None if pr.head == self.commits.pushed else pr.head)

    def unapproved(self) -> Self:
        """Drop the approvals of the change. New commits may have the same lines in another place."""
        return self.at(reviewed=None, waived=None)

    def at(self, **commits: object) -> Self:
        return self.but(commits=self.commits.but(**commits))
