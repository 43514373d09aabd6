"""A task: what was asked, how far it has come, and what holds it."""

import hashlib
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from subsched_dagster.config.forge import DEFAULT_PREFIX
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.contest import Contest
from subsched_dagster.lifecycle.evidence import Evidence, Judgement
from subsched_dagster.lifecycle.holds import FAILURES, Hold, HoldCode
from subsched_dagster.lifecycle.outcome import Review
from subsched_dagster.lifecycle.pull_request import Followup, MergeRequest, PullRequest, Round
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import AGENT_STAGES, Stage
from subsched_dagster.text import display

Part = Literal["Planned", "Written", "Reviewed"]


class Counters(Record):
    """What a task has spent towards its limits. `resolve` and `uncancel` start them again."""

    agent_failures: dict[str, int] = Field(default_factory=dict)
    verification_failures: int = 0
    sent_back: tuple[Judgement, ...] = ()
    """The verdicts for which the work has gone back to the agent. Each does so once."""
    empty_results: int = 0
    interruptions: int = 0
    """Passes in a row that were killed or have crashed."""
    retries: int = 0
    regates: int = 0
    """How often the base has moved between the gate and the push."""
    plan_rejections: int = 0
    review_cycles: int = 0
    ci_repairs: int = 0
    comment_rounds: int = 0
    clashes: int = 0
    """How often it has failed a train's gate."""
    delays: int = 0
    """Passes in a row that an outage has delayed."""
    cut_off_calls: int = 0
    """Agent calls in a row that an outage, or trouble that only this task meets, has cut off."""
    idle_switches: int = 0
    """Changes of agent after which the next one met its quota too, with nothing done."""
    runtime_seconds: float = 0


class Commits(Record):
    """Where a task's work stands in git."""

    seed: str | None = None
    """What the workspace was cloned at."""
    head: str | None = None
    """The accepted work."""
    base: str | None = None
    """The base commit that `head` builds on."""
    verified: str | None = None
    """The commit that has passed the gate. No other is published."""
    pushed: str | None = None
    """The remote branch's tip, as last seen or written."""
    seen: str | None = None
    """A person's tip that a poll has seen, and that the work has yet to follow, even if the branch is deleted."""
    theirs: str | None = None
    """A tip that a person pushed. Its history is never rewritten."""
    patch: str | None = None
    """A digest of the lines that the verified change adds and removes. A rebase keeps it, and so the approvals."""
    conflicted: tuple[str, ...] = ()
    """The files in which an agent has been asked to resolve a conflict."""
    clashed: bool = False
    """It fails on the present base, so it is rebased before an agent sees it."""
    squash: bool = False
    """The history holds something that the forge rejects, so only its result may be pushed."""
    seal: str | None = None
    """A digest of the identity and the key with which its commits were last made ready for a push."""


class Approvals(Record):
    """What has been approved. Each covers the one text, plan or change that was there at the time."""

    text: str | None = None
    """The digest of the issue's text that the operator has approved, or has named the issue with."""
    plan: bool = False
    """A person has approved the stored plan."""
    reviewed: str | None = None
    """The patch that a reviewing agent has approved."""
    waived: str | None = None
    """The patch that the operator has approved past the guards."""
    heads: tuple[str, ...] = ()
    """The gated commits that are all the present change, rebased. What a person says of one holds for each."""
    merge: MergeRequest | None = None


class Brief(Record):
    """The text that agents are given."""

    title: str
    body: str
    comments: tuple[str, ...] = ()

    @property
    def passages(self) -> dict[str, str]:
        """The text, then each comment, under a digest of itself."""
        texts = (f"{self.title}\n\n{self.body}", *self.comments)
        return {hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]: text for text in texts}


class Task(Record):
    project: str
    key: str
    spec: Spec
    version: int = 0
    stage: Stage | None = Stage.IMPLEMENTATION
    """The next stage; none once the task is complete."""
    hold: Hold | None = None
    cancellation: str | None = None
    """While it is cancelled: by whom, in words. The hold stays as it is, and counts again afterwards."""
    approvals: Approvals = Approvals()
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
    """The last agent's description of the accepted work, for the pull request."""
    title: str = ""
    """The title that an agent has given it."""
    last_summary: str = ""
    """What the last agent said when it had finished, which answers those who asked for a revision."""
    credits: dict[Part, tuple[str, ...]] = Field(default_factory=dict)
    """The agents that have taken part."""
    brief: Brief | None = None
    """An issue's text as it was last found to be trusted. A poll never changes it."""
    briefed: tuple[str, ...] | None = None
    """The passages of the brief that the last agent to work on it was given."""
    plan: str = ""
    planned_files: tuple[str, ...] = ()
    review: Review | None = None
    evidence: Evidence | None = None
    """What its last gate has shown."""
    failed_gates: int = 0
    """How often its work has failed the gate. This never starts again."""
    contest: Contest | None = None
    pr: PullRequest | None = None
    stack: dict[str, str] = Field(default_factory=dict)
    """The open pull requests that its work builds on: each task's key, and its head."""
    followup: Followup = Followup()
    rounds: tuple[Round, ...] = ()
    """The earlier rounds of work on its issue."""
    branch_prefix: str = DEFAULT_PREFIX
    changed: tuple[str, ...] = ()
    """The files that its work has changed so far."""
    added: dict[str, Spec] = Field(default_factory=dict)
    """Tasks to queue once it is complete."""
    requested: bool = False
    """Launched by hand, so it goes ahead of the queue and the window."""
    wave: int | None = None
    """The wave that it started in."""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    results: int = 0
    """How many stage results have been stored."""
    lost_blockers: tuple[str, ...] = ()
    """Delivered blockers that the base no longer has. The operator has been told, and may go on without them."""
    worked_ms: int = 0
    """All its time inside stages. Unlike the counters, this and `retries` never start again."""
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
        return self.cancellation is not None

    @property
    def hold_code(self) -> HoldCode | None:
        """What stops it now, if anything. A cancellation goes before the hold."""
        return HoldCode.CANCELLED if self.cancellation else self.hold.code if self.hold else None

    @property
    def needs_human(self) -> bool:
        """Whether it is held for a person, and has been neither skipped nor replaced."""
        return self.given_up and not self.skipped and not self.replaced

    @property
    def given_up(self) -> bool:
        """Whether it stays held until a person answers."""
        return self.hold is not None and self.hold.until is None and not self.cancelled

    @property
    def failed(self) -> bool:
        """Whether a failure holds it. Once it has a pull request, a failure always waits for a person instead."""
        return self.hold_code in FAILURES and self.pr is None

    @property
    def skipped(self) -> bool:
        return self.spec.policy.optional and self.failed

    @property
    def replaced(self) -> bool:
        """Whether it has failed, so that its fallback stands in."""
        return self.spec.policy.fallback is not None and self.failed and not self.spec.policy.optional

    @property
    def under_way(self) -> bool:
        return self.claim is not None or self.pr is not None or self.complete

    @property
    def competing(self) -> bool:
        """Whether its next stage is a competition. Work that has been sent back is not competed for again."""
        if self.stage is not Stage.IMPLEMENTATION or self.commits.seed or self.commits.head or self.pr:
            return False
        return self.spec.policy.competitive or bool(self.contest and not self.contest.renewable)

    @property
    def needs_agent(self) -> bool:
        approved = self.stage is Stage.PR_REVIEW and self.reviewed
        by_agent = self.spec.command is None or bool(self.contest and self.contest.awaits_judge)
        return self.stage in AGENT_STAGES and by_agent and not approved

    @property
    def begun(self) -> bool:
        """Whether it has a plan, a workspace, a competition or a pull request."""
        return self.commits.seed is not None or bool(self.plan) or self.pr is not None or self.contest is not None

    @property
    def awaits_implementation(self) -> bool:
        """Whether it has a plan, and no work has been done by that plan yet."""
        return (
            self.stage is Stage.IMPLEMENTATION
            and bool(self.plan)
            and not (self.commits.seed or self.contest or self.pr)
        )

    @property
    def reviewed(self) -> bool:
        return self.commits.patch is not None and self.approvals.reviewed == self.commits.patch

    @property
    def waived(self) -> bool:
        return self.commits.patch is not None and self.approvals.waived == self.commits.patch

    @property
    def published(self) -> bool:
        """Whether it is complete, or has a pull request with all its work."""
        return self.stage is None or (self.stage is Stage.MERGE and self.is_issue)

    @property
    def merge_request(self) -> MergeRequest | None:
        """The order to merge it, unless its pull request has become another change since."""
        return asked if (asked := self.approvals.merge) and self.is_same_change(asked.head) else None

    def is_same_change(self, commit: str) -> bool:
        """Say whether a commit is its pull request's head, or is that before a clean rebase."""
        return self.pr is not None and (commit == self.pr.head or {commit, self.pr.head} <= set(self.approvals.heads))

    @property
    def weakened(self) -> bool:
        return self.evidence is not None and self.evidence.verdict == "weakened"

    @property
    def text(self) -> Brief:
        """What agents may be told of it. For an issue whose text is not yet trusted, that is only its number."""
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
        return self.branch_prefix + self.slug + (f"-round-{len(self.rounds) + 1}" if self.rounds else "")

    def counting(self, **changes: Any) -> Self:
        """Change `counters`, as `following` changes `followup`, `approving` `approvals` and `at` `commits`."""
        return self.but(counters=self.counters.but(**changes))

    def told(self, feedback: str) -> Self:
        """Add to the feedback for the next agent."""
        return self.but(feedback="\n\n".join(filter(None, [self.feedback, feedback])))

    def crediting(self, part: Part, *agents: str | None) -> Self:
        names = tuple(dict.fromkeys(filter(None, [*self.credits.get(part, ()), *agents])))
        return self.but(credits={**self.credits, part: names}) if names else self

    def following(self, **changes: Any) -> Self:
        return self.but(followup=self.followup.but(**changes))

    def having_heard(self, *names: str) -> Self:
        """Remember comments, reviews or labels as acted on, so that the next poll passes over them."""
        return self.following(heard=self.followup.heard.union(names))

    def seeing(self, pr: PullRequest) -> Self:
        """Take in the pull request as the forge shows it now."""
        return self.but(pr=pr).at(seen=None if pr.head == self.commits.pushed else pr.head)

    def unapproved(self) -> Self:
        """Drop the approvals of the change. New commits may have the same lines in another place."""
        return self.approving(reviewed=None, waived=None, heads=(), merge=None)

    def approving(self, **changes: Any) -> Self:
        return self.but(approvals=self.approvals.but(**changes))

    def at(self, **commits: object) -> Self:
        return self.but(commits=self.commits.but(**commits))
