"""Translates agent-scheduler's tasks and capacities into subsched's."""

from datetime import timedelta

from subsched_dagster.config.legacy import OldCapacity, OldStatus, OldTask
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.outcome import QUOTA_LIMITS, AgentState, Cooldown, Reading, Window
from subsched_dagster.lifecycle.pull_request import Followup
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Counters, Task
from subsched_dagster.scheduling.capacity import Capacity, model_scope
from subsched_dagster.text import one_line

AGENT_IS_DONE = (OldStatus.VERIFYING, OldStatus.PR_READY, OldStatus.PR_REVIEW, OldStatus.NEEDS_REBASE)
_UNTIL_LIFTED = (AgentState.AUTH_ERROR, AgentState.DISABLED_BILLING)
_COOLDOWNS = (*QUOTA_LIMITS, AgentState.RATE_LIMITED_TEMPORARY, *_UNTIL_LIFTED)
_CI = {"PASS": "passed", "FAIL": "failed", "PENDING": "pending"}


def carried_over(old: OldTask, task: Task) -> Task:
    """Give a task the old one's stage, hold and counters. It has its spec, pull request and adopted work already."""
    hold = _hold(old)
    stage = _stage(old, task, hold)
    return task.but(
        stage=stage,
        hold=hold and hold.but(since=old.updated_at),
        cancellation="cancelled in agent-scheduler" if old.status is OldStatus.CANCELLED else None,
        counters=Counters(
            agent_failures=old.per_agent_failures,
            verification_failures=old.verification_failures,
            review_cycles=old.review_cycles,
            plan_rejections=old.plan_revisions,
        ),
        retries=old.attempt,
        agent=old.current_agent or old.last_dispatched_agent,
        notes=(old.resolution_note,) if old.resolution_note else (),
        followup=Followup(ci=_CI.get(old.ci_result or "")),
        started_at=old.run_started_at,
        finished_at=old.updated_at if stage in (Stage.MERGE, None) else None,
    )


def _stage(old: OldTask, task: Task, hold: Hold | None) -> Stage | None:
    if old.merged or (old.status is OldStatus.COMPLETE and not task.pr):
        return None
    if task.pr and (
        old.status in (OldStatus.COMPLETE, OldStatus.READY_FOR_REVIEW, OldStatus.CANCELLED)
        or (hold and hold.code is HoldCode.CI_FAILED)
        or (old.status in AGENT_IS_DONE and not task.commits.seed)
    ):
        return Stage.MERGE
    if old.status in AGENT_IS_DONE and task.commits.head and not task.feedback:
        return Stage.VERIFICATION
    if task.pr or old.status is OldStatus.REVISING:
        return Stage.REVISION
    if old.status is OldStatus.PLAN_REVIEW and task.plan:
        return Stage.PLAN_REVIEW
    return Stage.PLAN if old.status in (OldStatus.PLANNING, OldStatus.PLAN_REVIEW) else Stage.IMPLEMENTATION


def _hold(old: OldTask) -> Hold | None:
    if old.status not in (OldStatus.NEEDS_HUMAN, OldStatus.FAILED):
        return None
    failures = ", ".join(f"{agent} {count}" for agent, count in old.per_agent_failures.items())
    unstated = f"agent-scheduler left it {old.status}" + (f" (failures: {failures})" if failures else "")
    reason = one_line(old.needs_human_reason or unstated, 10_000)
    if old.needs_human_reason_code:
        stated = old.needs_human_reason_code in reason
        return Hold(code=HoldCode.AGENT_ASKED, reason=reason if stated else f"{reason} ({old.needs_human_reason_code})")
    if old.pr and old.ci_result == "FAIL":
        return Hold(code=HoldCode.CI_FAILED, reason=reason)
    return Hold(code=HoldCode.AGENT_FAILED if failures else HoldCode.UNUSABLE, reason=reason)


def informed(capacity: Capacity, old: OldCapacity) -> Capacity:
    """Add an old reading and cooldown to an agent's capacity.

    Another repository may share the login, so what is newer or lasts longer stays.
    """
    if capacity.reading and capacity.reading.at > old.observed_at:
        return capacity
    if old.used_percentage is not None:
        weekly = old.state.endswith("WEEKLY") or old.scope in ("weekly", "seven_day")
        window = Window(weekly=weekly, used=old.used_percentage, resets_at=old.reset_at)
        capacity = capacity.but(reading=Reading(at=old.observed_at, windows=(window,)))
    if old.state not in _COOLDOWNS:
        return capacity
    cooldown = Cooldown(
        state=AgentState(old.state),
        reason="as agent-scheduler found",
        until=old.reset_at or (None if old.state in _UNTIL_LIFTED else old.observed_at + timedelta(minutes=1)),
        scope=model_scope(old.scope) if old.state == AgentState.COOLDOWN_MODEL and old.scope else "",
    )
    known = capacity.cooldowns.get(cooldown.scope)
    if known and (known.until is None or (cooldown.until and cooldown.until <= known.until)):
        return capacity
    return capacity.but(cooldowns=capacity.cooldowns | {cooldown.scope: cooldown})
