"""How an agent call or a shell task ended."""

from datetime import datetime
from enum import StrEnum

from subsched_dagster.core.task import Record


class Verdict(StrEnum):
    PASS = "pass"
    FAILURE = "failure"
    NEEDS_HUMAN = "needs_human"
    TIMEOUT = "timeout"
    STOPPED = "stopped"
    UNAVAILABLE = "unavailable"
    """The agent cannot work now, which is no fault of the task."""


class AgentState(StrEnum):
    AVAILABLE = "AVAILABLE"
    COOLDOWN_SESSION = "COOLDOWN_SESSION"
    COOLDOWN_WEEKLY = "COOLDOWN_WEEKLY"
    RATE_LIMITED_TEMPORARY = "RATE_LIMITED_TEMPORARY"
    AUTH_ERROR = "AUTH_ERROR"


class Rest(Record):
    state: AgentState
    reason: str
    until: datetime | None = None


class Outcome(Record):
    verdict: Verdict
    summary: str = ""
    rest: Rest | None = None
    model: str | None = None
    tokens: int | None = None
