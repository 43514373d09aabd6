"""How an agent call or a shell task ended, and what it showed of the agent's quota."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from subsched_dagster.lifecycle.record import Record


class Verdict(StrEnum):
    """How a call ended."""

    SUCCESS = "pass"
    FAILURE = "failure"
    NEEDS_HUMAN = "needs_human"
    TIMEOUT = "timeout"
    STOPPED = "stopped"
    """Ended by subsched, as after a cancellation."""
    KILLED = "killed"
    """Ended by something outside, which is no failure of the agent."""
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
    """A time in which an agent gets no work."""

    state: AgentState
    reason: str
    until: datetime | None = None
    """Once stored, none means until the operator clears it."""
    scope: str = ""
    """Empty for the whole login; else `model:NAME`, or `project:NAME` for a fault in one project's set-up."""


class Window(Record):
    """One of a subscription's quotas, for five hours or for a week."""

    weekly: bool
    used: float
    """In percent."""
    resets_at: datetime | None = None

    @property
    def name(self) -> str:
        return "weekly" if self.weekly else "five-hour"


class Reading(Record):
    """What a provider has said of a login's quotas."""

    at: datetime
    windows: tuple[Window, ...] = ()
    can_overflow: bool = False
    """Past its limit the account would go on, and pay."""
    paying: bool = False


class Review(Record):
    """A reviewing agent's answer on a plan, a change or a competition's candidate."""

    approves: bool
    summary: str
    findings: tuple[str, ...] = ()
    by: str | None = None
    marks: dict[str, int] = Field(default_factory=dict)
    """The marks of a competition's judge, each out of 10."""

    def as_feedback(self, subject: str) -> str:
        return "\n".join(
            [f"A reviewer asked for changes to the {subject}: {self.summary}", *(f"- {each}" for each in self.findings)]
        )


class Outcome(Record):
    verdict: Verdict
    summary: str = ""
    title: str = ""
    """For the pull request."""
    reply: str = ""
    """Its answer to what people have said on the pull request."""
    review: Review | None = None
    cooldown: Cooldown | None = None
    model: str | None = None
    tokens: int | None = None
    permanent: bool = False
    """It has said NO_RETRY: no further attempt can help."""


def unavailable(cooldown: Cooldown) -> Outcome:
    return Outcome(verdict=Verdict.UNAVAILABLE, summary=cooldown.reason, cooldown=cooldown)
