"""Shows all that is known of one task, under the names that agent-scheduler's task record has."""

from datetime import datetime
from pathlib import Path

from subsched_dagster.lifecycle.holds import APPROVABLE, HoldCode
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.text import printable
from subsched_dagster.views.copies import copy_path
from subsched_dagster.views.history import histories
from subsched_dagster.views.status import TaskStatus, task_status
from subsched_dagster.workspace.notes import read_handoff
from subsched_dagster.workspace.repository import Repository, task_ref

_CI = {"passed": "PASS", "failed": "FAIL", "pending": "PENDING"}
_DECISIONS = (HoldCode.AGENT_ASKED, HoldCode.PICK, HoldCode.ADDRESSED, *APPROVABLE)


class TaskSummary(TaskStatus):
    task_id: str
    issue_number: int | None


class TaskRecord(TaskSummary):
    description: str
    labels: tuple[str, ...]
    dependencies: list[int]
    """The issues of this repository among `depends_on`."""
    attempt: int
    agent_switches: int
    actual_agent_switches: int
    capacity_events: int
    verification_failures: int
    review_cycles: int
    plan_revisions: int
    per_agent_failures: dict[str, int]
    plan_approved: bool
    current_agent: str | None
    last_dispatched_agent: str | None
    worktree: Path | None
    """The copy that `checkout` has made. The workspace itself is not safe to open."""
    updated_at: datetime | None
    run_started_at: datetime | None
    needs_human_reason: str | None
    needs_human_reason_code: str | None
    hold_code: HoldCode | None
    ci_result: str | None
    completion_kind: str | None
    resolution_note: str | None
    effective_stage: str | None
    effective_model: str | None
    effective_effort: str | None
    handoff: str | None
    recent_commits: list[str]


def summary(status: TaskStatus) -> TaskSummary:
    """Add the ids that agent-scheduler's clients expect to a task's status."""
    number = int(status.key) if status.key.isdecimal() else None
    return TaskSummary(**dict(status), task_id=f"github-{number}" if number else status.key, issue_number=number)


def inspect(project: Project, key: str) -> TaskRecord:
    """Return a task's status, counters, handoff and latest commits."""
    project.task(key)  # refuses an unknown one
    view = next(each for each in overview(project.situation()) if each.task.key == key)
    task, status, counters = view.task, task_status(view), view.task.counters
    with project.store.read() as ledger:
        events = ledger.events(project.name, key=key)
    history = histories(events).get(key)
    agent, role = project.settings.agents.get(status.agent or ""), task.stage.role if task.stage else None
    hold = task.hold_code
    copy = copy_path(project, task)
    return TaskRecord(
        **dict(summary(status)),
        description=task.spec.body,
        labels=task.spec.labels,
        dependencies=[int(need) for need in view.needs if need.isdecimal()],
        attempt=max(task.dispatches, task.retries),
        agent_switches=counters.idle_switches,
        actual_agent_switches=history.switches if history else 0,
        capacity_events=history.limits if history else 0,
        verification_failures=counters.verification_failures,
        review_cycles=counters.review_cycles,
        plan_revisions=counters.plan_rejections,
        per_agent_failures=counters.agent_failures,
        plan_approved=bool(task.plan)
        and task.stage not in (Stage.PLAN, Stage.PLAN_REVIEW)
        and hold is not HoldCode.PLAN_APPROVAL,
        current_agent=status.agent if task.claim else None,
        last_dispatched_agent=status.agent,
        worktree=copy if copy.exists() else None,
        updated_at=events[-1].at if events else None,
        run_started_at=task.started_at,
        needs_human_reason=view.reason if view.status is Status.NEEDS_HUMAN else None,
        needs_human_reason_code="operator_decision_required" if hold in _DECISIONS else None,
        hold_code=hold,
        ci_result=task.followup.ci and _CI.get(task.followup.ci.partition(";")[0], "UNKNOWN"),
        completion_kind="merged" if task.pr and task.pr.state == "merged" else None,
        resolution_note=task.notes[-1] if task.notes else None,
        effective_stage=role,
        effective_model=agent.models.of(role) if agent and role else None,
        effective_effort=agent.effort.of(role) if agent and role else None,
        handoff=handoff(project, key),
        recent_commits=_recent_commits(project.repository, task),
    )


def handoff(project: Project, key: str) -> str | None:
    """Return the notes that the task's last agent left for the next, or None."""
    text = read_handoff(project.workspace(project.task(key).key).path, key)
    return text and printable(text)


def _recent_commits(repository: Repository, task: Task) -> list[str]:
    """Return the last five commits' ids and subjects, from the bare repository: the host runs no git in a workspace."""
    if not (base := task.commits.base):
        return []
    tip = task.commits.head or task_ref(task.key, "checkpoint")
    return printable(repository.git.attempt("log", "-5", "--format=%h %s", f"{base}..{tip}").stdout).splitlines()
