"""A hold: why a task waits for a retry or for a person, and what ends the wait."""

from datetime import datetime
from enum import StrEnum

from subsched_dagster.lifecycle.record import Record


class HoldCode(StrEnum):
    RETRY = "retry"

    # Failures
    AGENT_FAILED = "agent_failed"
    COMMAND_FAILED = "command_failed"
    TIMED_OUT = "timed_out"
    NO_PROGRESS = "no_progress"
    NO_CHANGE = "no_change"
    GATE_FAILED = "gate_failed"
    CONFLICT = "conflict"
    OUT_OF_TIME = "out_of_time"
    REVIEW_LIMIT = "review_limit"
    CRASHED = "crashed"

    # Questions
    AGENT_ASKED = "agent_asked"
    PR_CLOSED = "pr_closed"
    UNUSABLE = "unusable"
    REJECTED = "rejected"
    PUSH_REFUSED = "push_refused"
    CI_FAILED = "ci_failed"
    ADDRESSED = "addressed"

    # Approvals, and the choice of a competition's winner
    PLAN_APPROVAL = "plan_approval"
    PROTECTED = "protected"
    UNTRUSTED = "untrusted"
    PICK = "pick"

    CANCELLED = "cancelled"
    """Only shown, by `Task.hold_code`. A cancellation is stored apart, so that it erases no hold."""


FAILURES = frozenset(
    (
        *(HoldCode.AGENT_FAILED, HoldCode.COMMAND_FAILED, HoldCode.TIMED_OUT, HoldCode.NO_PROGRESS, HoldCode.NO_CHANGE),
        *(HoldCode.GATE_FAILED, HoldCode.CONFLICT, HoldCode.OUT_OF_TIME, HoldCode.REVIEW_LIMIT, HoldCode.CRASHED),
    )
)
"""After one of these an optional task is skipped, and a fallback steps in. The other holds wait for a person."""
APPROVABLE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.UNTRUSTED)
NEED_A_NOTE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.PICK)
"""At these, `resolve` turns finished work down, which must not happen by a slip."""


class Hold(Record):
    code: HoldCode
    reason: str
    until: datetime | None = None
    """When it ends by itself. With none, only a person lifts it."""
    since: datetime | None = None
    covers: "Hold | None" = None
    """For a closed pull request: the hold that is back if that is reopened."""
    detail: str = ""
    """What the one line of the reason leaves out: an agent's whole question, or the end of a failure's output."""
    rival: int | None = None
    """Someone else's pull request, which addresses the issue."""


def way_out(code: HoldCode, key: str) -> str:
    """Name the commands that lift a hold which waits for a person."""
    resolve, approve = f"`subsched resolve {key} --note TEXT`", f"`subsched approve {key}` lets it go on"
    match code:
        case HoldCode.UNTRUSTED:
            return approve
        case HoldCode.PLAN_APPROVAL | HoldCode.PROTECTED:
            return f"{approve}, and {resolve} sends it back"
        case HoldCode.PICK:
            return f"`subsched pick {key}` compares them, and {resolve} sends them all back"
        case HoldCode.PUSH_REFUSED:
            return f"once that is mended, `subsched resolve {key}` pushes the same commit"
        case HoldCode.ADDRESSED:
            return f"it starts if that is closed unmerged, or after `subsched resolve {key}`"
        case _:
            return f"{resolve} resumes it"
