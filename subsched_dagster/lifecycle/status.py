"""The names under which a task's state is shown. None is stored: each is derived from the task and the queue."""

from enum import StrEnum


class Status(StrEnum):
    READY = "READY"
    DISPATCHED = "DISPATCHED"
    PLANNING = "PLANNING"
    PLAN_REVIEW = "PLAN_REVIEW"
    REVISING = "REVISING"
    PR_REVIEW = "PR_REVIEW"
    IN_PROGRESS = "IN_PROGRESS"
    VERIFYING = "VERIFYING"
    PR_READY = "PR_READY"
    READY_FOR_REVIEW = "READY_FOR_REVIEW"
    RETRY = "RETRY"
    WAITING_CAPACITY = "WAITING_CAPACITY"
    WAITING_DEPENDENCY = "WAITING_DEPENDENCY"
    BLOCKED = "BLOCKED"
    NEEDS_HUMAN = "NEEDS_HUMAN"
    CANCELLED = "CANCELLED"
    COMPLETE = "COMPLETE"
    SKIPPED = "SKIPPED"
    FAILED = "FAILED"
