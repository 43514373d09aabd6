"""Derives each wave's status, the ETA and the progress events.

An **execution** lasts from a first task's start until no task can go on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.scheduling.project_state import ExecutionProgress
from subsched_dagster.scheduling.routing import cooldown_of
from subsched_dagster.scheduling.simulation import AgentRoom, makespan, simulate
from subsched_dagster.scheduling.situation import Situation

PROGRESS_EVENTS = (
    *("WAVE_STARTED", "TASK_STARTED", "TASK_PROGRESS", "TASK_COMPLETED"),
    *("WAVE_COMPLETED", "WAVE_RETRY", "EXECUTION_DONE"),
)
WaveStatus = Literal["pending", "running", "complete", "complete_with_warnings", "partial_failure", "failed"]
OVER = (
    *(Status.COMPLETE, Status.READY_FOR_REVIEW, Status.SKIPPED, Status.FAILED),
    *(Status.NEEDS_HUMAN, Status.BLOCKED, Status.CANCELLED),
)


@dataclass(frozen=True)
class Signal:
    kind: str
    key: str | None
    data: dict[str, object]


def result_of(task: Task) -> Literal["success", "failed", "skipped"] | None:
    if task.complete or (task.published and not task.hold_code):
        return "success"
    if task.claim is None and (task.cancelled or task.spec.closed or task.skipped):
        return "skipped"
    return "failed" if task.given_up and task.hold_code is not HoldCode.PICK else None


def wave_status(situation: Situation, tasks: Sequence[Task], *, live: bool) -> WaveStatus:
    tasks = [task for task in tasks if task.key not in situation.fallbacks.unneeded]
    results = [result_of(task) for task in tasks]
    if live:
        return "running" if any(task.started_at for task in tasks) else "pending"
    if failed := _failed(situation, tasks):
        competed = any(situation.tasks[key].contest for key in failed)
        return "partial_failure" if "success" in results or competed else "failed"
    if None in results:
        return "pending"
    return "complete_with_warnings" if any(task.failed for task in tasks) else "complete"


def tasks_by_wave(situation: Situation) -> dict[int, list[Task]]:
    waves: dict[int, list[Task]] = defaultdict(list)
    for key in situation.plan.tasks:
        waves[situation.wave_of(key) or 0].append(situation.tasks[key])
    return dict(sorted(waves.items()))


def remaining(situation: Situation, views: Iterable[TaskView]) -> tuple[timedelta, list[str]] | None:
    """Return the time that the work left will take, and its critical path.

    The agents' slots and their known rests count, and waits for a person do not. None if no agent will be back.
    """
    plan = situation.plan
    left = {
        each.task.key: max(
            plan.nodes[each.task.key].duration_ms - each.task.worked_ms - _in_stage_ms(situation, each.task), 0
        )
        for each in views
        if each.status not in OVER and each.task.key in plan.waves
    }
    agents = AgentRoom(_agent_slots(situation), {key for key in left if situation.tasks[key].needs_agent})
    if not left or (agents.tasks and not agents.slots):
        return None
    barrier = situation.settings.waves.barrier_for(situation.tasks[next(iter(left))].spec.source)
    length = makespan(simulate(plan, situation.settings.execution.concurrency, barrier, left, agents))
    return timedelta(milliseconds=length), [key for key in plan.critical_path(left) if key in left]


def _agent_slots(situation: Situation) -> list[tuple[int, int]]:
    slots = []
    for name, agent in situation.settings.enabled_agents.items():
        if not (rest := cooldown_of(situation, name, Stage.IMPLEMENTATION)) or rest.until:
            since = _ms(situation.now, rest.until) if rest and rest.until else 0
            slots.append((since, agent.concurrency or situation.settings.execution.concurrency))
    return slots


def _in_stage_ms(situation: Situation, task: Task) -> int:
    return _ms(task.claim.since, situation.now) if task.claim and task.claim.since else 0


def under_way(situation: Situation) -> Situation:
    """Return the situation with a new execution if the last is done. That numbers the remaining waves from 0."""
    if not situation.project.execution.done:
        return situation
    return replace(
        situation, project=situation.project.but(execution=ExecutionProgress(started_at=situation.now, done=False))
    )


def starting(
    situation: Situation, execution: ExecutionProgress, task: Task, agent: str | None
) -> tuple[ExecutionProgress, Task, list[Signal]]:
    """Return the execution, the task and the progress events as they are once this task is dispatched."""
    wave, signals = situation.plan.waves[task.key] if task.key not in execution.tasks else task.wave or 0, []
    if wave not in execution.waves:
        keys = [
            key for key in situation.plan.tasks if situation.wave_of(key) == wave and not situation.tasks[key].complete
        ]
        signals.append(Signal("WAVE_STARTED", None, {"wave_index": wave, "task_count": len(keys), "wave_tasks": keys}))
        execution = execution.but(
            waves=execution.waves | {wave: situation.now}, seen_waves=execution.seen_waves | {wave}
        )
    about = {"wave_index": wave, "task_id": task.key}
    if task.key not in execution.tasks:
        signals.append(Signal("TASK_STARTED", task.key, about | {"agent_slot": agent or "shell"}))
        task = task.but(wave=wave, started_at=situation.now, finished_at=None)
    elif task.setback:
        task = task.but(retries=task.retries + 1)
        signals.append(Signal("WAVE_RETRY", task.key, about | {"retry_count": task.retries, "reason": task.setback}))
    return execution.but(tasks=execution.tasks | {task.key}), task.but(setback=None), signals


def settling(situation: Situation, live: Collection[str]) -> tuple[ExecutionProgress, list[Signal]]:
    """Return the execution and the progress events for the tasks and waves that have ended since the last look."""
    execution, signals = situation.project.execution, []
    for task in sorted(
        (situation.tasks[key] for key in execution.tasks), key=lambda task: task.finished_at or situation.now
    ):
        if result := result_of(task):
            data: dict[str, object] = {"wave_index": task.wave, "task_id": task.key, "status": result}
            signals.append(
                Signal(
                    "TASK_COMPLETED",
                    task.key,
                    data | {"duration_ms": _ms(task.started_at, task.finished_at or situation.now)},
                )
            )
            execution = execution.but(tasks=execution.tasks - {task.key})
    if execution.done or situation.pause or not situation.grants:  # then nothing is live, though nothing has ended
        return execution, signals
    # A choice among candidates pauses its wave, and does not end it.
    live = {*live, *(key for key in execution.tasks if situation.tasks[key].hold_code is HoldCode.PICK)}
    waves, busy = tasks_by_wave(situation), {situation.wave_of(key) for key in live}
    # Nor has a wave ended while a fallback works for it.
    busy |= {
        situation.wave_of(each.key)
        for key in live - situation.fallbacks.idle
        for each in situation.fallbacks.primaries(key)
    }
    for wave in sorted(execution.waves.keys() - busy):
        tasks = [task for task in waves.get(wave, ()) if task.started_at and result_of(task)]
        failed = [task.key for task in tasks if task.skipped or result_of(task) == "failed"]
        data = {"wave_index": wave, "status": wave_status(situation, tasks, live=False), "failed_task_ids": failed}
        signals.append(
            Signal("WAVE_COMPLETED", None, data | {"duration_ms": _ms(execution.waves[wave], situation.now)})
        )
        execution = execution.but(waves={other: at for other, at in execution.waves.items() if other != wave})
    if not live:
        ran = [task for task in situation.tasks.values() if task.started_at and task.started_at >= execution.started_at]
        totals = {
            "total_duration_ms": _ms(execution.started_at, situation.now),
            "wave_count": len(execution.seen_waves),
        }
        signals.append(Signal("EXECUTION_DONE", None, {**totals, "failed_tasks": _failed(situation, ran)}))
        execution = execution.but(done=True)
    return execution, signals


def _failed(situation: Situation, tasks: Iterable[Task]) -> list[str]:
    return [task.key for task in tasks if result_of(task) == "failed" and not situation.fallbacks.recovered(task)]


def _ms(start: datetime | None, end: datetime) -> int:
    return round((end - start).total_seconds() * 1000) if start else 0
