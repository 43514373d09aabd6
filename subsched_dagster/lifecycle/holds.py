"""The holds."""

from datetime import datetime
from enum import StrEnum

from subsched_dagster.lifecycle.record import Record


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


APPROVABLE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.UNTRUSTED)


NEED_A_NOTE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.PICK)
"""`resolve` turns the work down at these holds, which must not happen by a slip."""
