"""Measures how well a project's queue has gone, from its events. docs/metrics.md defines each key."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from pydantic import BaseModel

from subsched_dagster.lifecycle.stages import PASS_STAGES, Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.views.history import History, histories


class Productivity(BaseModel):
    issues_attempted: int
    issues_implemented: int
    prs_created: int
    autonomous_completion_rate: float | None
    issues_ready_for_review: int
    issues_attempted_inferred: int
    prs_merged: int
    merge_rate: float | None


class Reliability(BaseModel):
    task_completion_rate: float | None
    manual_intervention_rate: float | None
    agent_failure_switch_rate: float | None
    first_pass_gate_rate: float | None


class CapacityUse(BaseModel):
    capacity_exhaustion_events: int
    failover_attempts: int
    successful_continuations: int
    excluded_events: int
    failover_success_rate: float | None
    exclusion_reasons: list[str]
    quota_wait_seconds: float
    tokens: int | None
    tokens_per_merged_pr: int | None


class Verdicts(BaseModel):
    """How many tasks have each verdict now."""

    failed: int = 0
    weakened: int = 0
    changed: int = 0
    proven: int = 0
    unproven: int = 0
    unknown: int = 0
    sent_back: int = 0


class StageTime(BaseModel):
    runs: int
    total_seconds: float
    mean_seconds: float


class Metrics(BaseModel):
    productivity: Productivity
    reliability: Reliability
    capacity: CapacityUse
    verdicts: Verdicts = Verdicts()
    stages: dict[str, StageTime]


def metrics(project: Project) -> Metrics:
    """Return the metrics of all the tasks that have been attempted."""
    with project.store.read() as ledger:
        events, tasks, now = ledger.events(project.name), ledger.tasks(project.name), ledger.now
    tried = {key: history for key, history in histories(events).items() if history.attempted and key in tasks}
    merged = [history for key, history in tried.items() if _merged(tasks[key], history)]
    return Metrics(
        productivity=_productivity(tried, tasks, len(merged)),
        reliability=_reliability(tried, tasks),
        capacity=_capacity(tried.values(), merged, now),
        verdicts=_verdicts(tried, tasks),
        stages=_stages(tried.values()),
    )


def _merged(task: Task, history: History) -> bool:
    """Return whether the task's pull request was merged. An imported task may have only its number."""
    return task.pr.state == "merged" if task.pr else task.complete and bool(history.prs)


def _productivity(tried: Mapping[str, History], tasks: Mapping[str, Task], merged: int) -> Productivity:
    prs = sum(len(each.prs) for each in tried.values())
    return Productivity(
        issues_attempted=len(tried),
        issues_implemented=sum(each.implemented for each in tried.values()),
        prs_created=prs,
        autonomous_completion_rate=_rate(sum(each.autonomous for each in tried.values()), len(tried)),
        issues_ready_for_review=sum(
            task.stage is Stage.MERGE and task.is_issue and not task.hold_code for task in tasks.values()
        ),
        issues_attempted_inferred=sum(each.inferred for each in tried.values()),
        prs_merged=merged,
        merge_rate=_rate(merged, prs),
    )


def _reliability(tried: Mapping[str, History], tasks: Mapping[str, Task]) -> Reliability:
    every = tried.values()
    gates = [each.first_gate for each in every if each.first_gate is not None]
    return Reliability(
        task_completion_rate=_rate(sum(tasks[key].complete for key in tried), len(tried)),
        manual_intervention_rate=_rate(sum(each.needed_human for each in every), len(tried)),
        agent_failure_switch_rate=_rate(
            sum(each.failure_switches for each in every), sum(each.switches for each in every)
        ),
        first_pass_gate_rate=_rate(sum(gates), len(gates)),
    )


def _capacity(tried: Collection[History], merged: Iterable[History], now: datetime) -> CapacityUse:
    failovers, continuations = sum(each.failovers for each in tried), sum(each.continuations for each in tried)
    excluded = Counter(state for each in tried for state in each.other_cooldowns)
    counts = [each.tokens for each in tried if each.tokens is not None]
    measured_merges = sum(each.tokens is not None for each in merged)
    return CapacityUse(
        capacity_exhaustion_events=sum(each.limits for each in tried),
        failover_attempts=failovers,
        successful_continuations=continuations,
        excluded_events=excluded.total(),
        failover_success_rate=_rate(continuations, failovers),
        exclusion_reasons=sorted(excluded),
        quota_wait_seconds=_seconds_covered((start, min(end, now)) for each in tried for start, end in each.waits),
        tokens=sum(counts) if counts else None,
        tokens_per_merged_pr=round(sum(counts) / measured_merges) if measured_merges else None,
    )


def _verdicts(tried: Mapping[str, History], tasks: Mapping[str, Task]) -> Verdicts:
    counts = Counter(str(evidence.verdict) for key in tried if (evidence := tasks[key].evidence))
    return Verdicts(**counts, sent_back=sum(each.sent_back for each in tried.values()))


def _stages(tried: Collection[History]) -> dict[str, StageTime]:
    times = {stage: [took for each in tried for name, took in each.stages if name == stage] for stage in PASS_STAGES}
    return {
        stage: StageTime(
            runs=len(runs), total_seconds=round(sum(runs), 1), mean_seconds=round(sum(runs) / len(runs), 1)
        )
        for stage, runs in times.items()
        if runs
    }


def _seconds_covered(spans: Iterable[tuple[datetime, datetime]]) -> float:
    """Return how many seconds the spans cover. Tasks that wait at the same time count once."""
    seconds, reached = 0.0, None
    for start, end in sorted(spans):
        seconds += max((end - max(start, reached or start)).total_seconds(), 0)
        reached = max(end, reached or end)
    return round(seconds, 1)


def _rate(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
