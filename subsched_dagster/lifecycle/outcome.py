"""How an agent call or a shell task ended, and what it showed of the agent's quota."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from subsched_dagster.lifecycle.record import Record


class Verdict(StrEnum):
    SUCCESS = "pass"
    FAILURE = "failure"
    NEEDS_HUMAN = "needs_human"
    TIMEOUT = "timeout"
    STOPPED = "stopped"
    KILLED = "killed"
    """By something outside, which is no failure of the agent."""
    UNAVAILABLE = "unavailable"
    """The agent cannot work now, which is no fault of the task."""


class AgentState(StrEnum):
    AVAILABLE = "AVAILABLE"
    BUSY = "BUSY"
    PRESSURED_SESSION = "PRESSURED_SESSION"
    PRESSURED_WEEKLY = "PRESSURED_WEEKLY"
    COOLDOWN_SESSION = "COOLDOWN_SESSION"
    COOLDOWN_WEEKLY = "COOLDOWN_WEEKLY"
    COOLDOWN_MODEL = "COOLDOWN_MODEL"
    RATE_LIMITED_TEMPORARY = "RATE_LIMITED_TEMPORARY"
    AUTH_ERROR = "AUTH_ERROR"
    DISABLED_BILLING = "DISABLED_BILLING"
    DISABLED = "DISABLED"


QUOTA_LIMITS = (AgentState.COOLDOWN_SESSION, AgentState.COOLDOWN_WEEKLY, AgentState.COOLDOWN_MODEL)


class Cooldown(Record):
    state: AgentState
    reason: str
    until: datetime | None = None
    """Once stored, none means until the operator clears it."""
    scope: str = ""
    """Empty for the whole login; else `model:NAME`, or `project:NAME` for a fault in one project's set-up."""


class Window(Record):
    weekly: bool
    used: float
    """In percent."""
    resets_at: datetime | None = None

    @property
    def name(self) -> str:
        return "weekly" if self.weekly else "five-hour"


class Reading(Record):
    at: datetime
    windows: tuple[Window, ...] = ()
    can_overflow: bool = False
    """Past its limit the account would go on, and pay."""
    paying: bool = False


class Review(Record):
    approves: bool
    summary: str
    findings: tuple[str, ...] = ()
    by: str | None = None
    marks: dict[str, int] = Field(default_factory=dict)
    """A judge's, each out of 10."""

    def as_feedback(self, subject: str) -> str:
        return "\n".join(
            [f"A reviewer asked for changes to the {subject}: {self.summary}", *(f"- {each}" for each in self.findings)]
        )


class Outcome(Record):
    verdict: Verdict
    summary: str = ""
    review: Review | None = None
    cooldown: Cooldown | None = None
    model: str | None = None
    tokens: int | None = None
    permanent: bool = False
    """It has said NO_RETRY."""


def unavailable(cooldown: Cooldown) -> Outcome:
    return Outcome(verdict=Verdict.UNAVAILABLE, summary=cooldown.reason, cooldown=cooldown)
