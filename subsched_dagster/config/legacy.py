"""Reads the `.ai/scheduler.json` of agent-scheduler, 0.3.5 to 0.6.1, for the import of its queue."""

import json
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, field_validator

from subsched_dagster.config.faults import in_words
from subsched_dagster.config.json_text import json_fault
from subsched_dagster.errors import SubschedError
from subsched_dagster.text import one_line

MAX_BYTES = 10 << 20


class OldStatus(StrEnum):
    DISCOVERED = "DISCOVERED"
    ELIGIBILITY_CHECK = "ELIGIBILITY_CHECK"
    READY = "READY"
    DISPATCHED = "DISPATCHED"
    PLANNING = "PLANNING"
    PLAN_REVIEW = "PLAN_REVIEW"
    IN_PROGRESS = "IN_PROGRESS"
    VERIFYING = "VERIFYING"
    PR_READY = "PR_READY"
    PR_REVIEW = "PR_REVIEW"
    REVISING = "REVISING"
    READY_FOR_REVIEW = "READY_FOR_REVIEW"
    NEEDS_REBASE = "NEEDS_REBASE"
    RETRY = "RETRY"
    WAITING_CAPACITY = "WAITING_CAPACITY"
    WAITING_DEPENDENCY = "WAITING_DEPENDENCY"
    BLOCKED = "BLOCKED"
    NEEDS_HUMAN = "NEEDS_HUMAN"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    COMPLETE = "COMPLETE"


class OldTask(BaseModel):
    issue_number: PositiveInt
    title: str
    status: OldStatus
    labels: tuple[str, ...]
    dependencies: tuple[PositiveInt, ...]
    attempt: NonNegativeInt
    description: str | None = None
    agent_switches: NonNegativeInt = 0
    """How often a limit was met, whether or not another agent took over."""
    capacity_events: NonNegativeInt = 0
    verification_failures: NonNegativeInt = 0
    review_cycles: NonNegativeInt = 0
    plan_revisions: NonNegativeInt = 0
    per_agent_failures: dict[str, NonNegativeInt] = Field(default_factory=dict)
    plan_approved: bool = False
    current_agent: str | None = None
    last_dispatched_agent: str | None = None
    worktree: str | None = None
    pr: PositiveInt | None = None
    updated_at: AwareDatetime | None = None
    run_started_at: AwareDatetime | None = None
    needs_human_reason: str | None = None
    needs_human_reason_code: str | None = None
    ci_result: str | None = None
    completion_kind: str | None = None
    resolution_note: str | None = None

    @property
    def merged(self) -> bool:
        return self.status is OldStatus.COMPLETE and self.completion_kind == "merged"

    @property
    def attempted(self) -> bool:
        signs = (self.run_started_at, self.last_dispatched_agent, self.current_agent, self.attempt, self.pr)
        return any(signs) or self.status is OldStatus.COMPLETE


class OldCapacity(BaseModel):
    agent: str
    state: str
    observed_at: AwareDatetime
    scope: str | None = None
    used_percentage: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    reset_at: AwareDatetime | None = None


class OldState(BaseModel):
    schema_version: Literal[1]
    tasks: list[OldTask]
    paused: bool = False
    capacities: list[OldCapacity] = Field(default_factory=list)

    @field_validator("tasks")
    @classmethod
    def _each_once(cls, tasks: list[OldTask]) -> list[OldTask]:
        if twice := [number for number, count in Counter(task.issue_number for task in tasks).items() if count > 1]:
            raise ValueError(f"issue {twice[0]} is listed twice")
        return tasks


def load_old_state(path: Path) -> OldState:
    try:
        return OldState.model_validate(_read(path))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc'])) or 'its top level'}: {in_words(fault)}"
    except OSError as error:
        cause = str(error.strerror)
    except UnicodeError:
        cause = "it is not UTF-8 text"
    except json.JSONDecodeError as error:
        cause = "it is not valid JSON at line {}, column {}: {}".format(*json_fault(error))
    except RecursionError:
        cause = "it is not valid JSON: nested too deeply"
    except ValueError as error:
        cause = str(error)
    backup = path.parent / "backup" / "scheduler.bak.json"
    remedy = f"mend it, or copy {backup} over it" if backup.is_file() else "mend it"
    raise SubschedError(
        f"cannot import {path}: {one_line(cause, 500)}. Nothing was imported; {remedy}, or move it away to start afresh"
    )


def _read(path: Path) -> object:
    if not path.is_file():
        raise ValueError("it is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    # JSON can spell half a surrogate pair, which the store cannot hold.
    return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
