"""Runs one stage for one task: claim, act, store the result, and keep or release the claim."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from subsched_dagster.errors import Killed, Unpushable
from subsched_dagster.forges.base import ForeignCommit
from subsched_dagster.lifecycle import following, moves, passes, recovery, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.stages import Stage, progress_at
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.scheduling.project_state import Streak
from subsched_dagster.stages.branches.delivered import BlockersLost
from subsched_dagster.stages.branches.foundation import ParentsConflict, StackHeld
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.context import Check, Context, Facts, Link, Result
from subsched_dagster.stages.registry import work_of
from subsched_dagster.stages.runner import claim, pushable
from subsched_dagster.stages.runner.claim import HeldClaim, Refusal
from subsched_dagster.stages.runner.endings import RunEnding, after_refusal, ending_after
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.stages.runner.outages import as_outage, delay
from subsched_dagster.stages.runner.refreshing import refresh
from subsched_dagster.store.errors import Unreachable
from subsched_dagster.store.outages import record_recovery
from subsched_dagster.text import one_line, tail
from subsched_dagster.workspace import files
from subsched_dagster.workspace.minding import TooLarge

LOCK_PATIENCE_SECONDS = 3600
"""How long a pass waits for a SQLite store that something else has locked, such as a backup."""
REFUSAL_SECONDS = 60
"""An agent that was unavailable after longer than this had worked, so the time counts as the task's."""


@dataclass(frozen=True)
class Pass:
    run_id: str
    key: str
    stages: Sequence[Stage]
    announce: Callable[[str], None]
    begin: Callable[[], None] = lambda: None
    """Called once the stage has claimed its task."""


@dataclass(frozen=True)
class StageReport:
    message: str
    facts: Facts | None = None
    """With none, nothing is materialized and the pass ends."""
    checks: list[Check] = field(default_factory=list)
    candidates: Facts | None = None
    ending: RunEnding | None = None
    next_stage: Stage | None = None


def patient(project: Project) -> Project:
    """Return the project with a store that waits for as long as a claim allows."""
    return replace(project, store=project.store.patient(claim.MARGIN.total_seconds(), LOCK_PATIENCE_SECONDS))


def run_stage(project: Project, stage: Stage, this: Pass) -> StageReport:
    project = patient(project)
    try:
        refresh(project, this.key)
        held = HeldClaim(project, claim.take(project, this.key, stage, this.run_id))
        log = project.folder / "logs" / this.key / f"{held.task.dispatches:04}-{stage}.log"
        with held.watched(), closing(Journal(log, this.announce)) as journal:
            report = _act(Context(project, held, journal), stage, this)
        task = project.task(this.key)
        return replace(report, ending=ending_after(task, stopped=held.was_told_to_stop), next_stage=task.stage)
    except Refusal as refusal:
        # A launch of all stages, as in a backfill, means "do this task", which the dispatch sensor does when it may.
        wants_all = stage is this.stages[0] and Stage.REVISION in this.stages[1:]
        message, ending = after_refusal(project, this.key, str(refusal), queue=wants_all)
        return StageReport(message, ending=ending)


def links(task: Task) -> Facts:
    urls = {"issue": task.spec.url, "pull request": task.pr.url if task.pr else None}
    return {"title": one_line(task.spec.title), **{name: Link(url) for name, url in urls.items() if url}}


def _act(context: Context, stage: Stage, this: Pass) -> StageReport:
    project, started = context.project, time.monotonic()
    with context.claim.changing() as (ledger, task):
        began = " with ".join(filter(None, [stage, context.claim.agent]))
        ledger.record(project.name, "started", began, task.key, run=this.run_id, log=context.journal.path.stem)
        assert task.claim
        ledger.save(task.but(claim=task.claim.but(since=ledger.now)))
    this.begin()
    try:
        if task.claim.contained and stage is this.stages[0]:  # an outage may have cut an earlier pass's removal short
            reap(project.home, context.owner)
        result = _replacement(context) or work_of(stage, context.task)(context)
    except (StackHeld, Killed) as held:
        result = Result(partial(recovery.interrupted, why=str(held), limit=recovery.MAX_KILLS, now=datetime.now(UTC)))
        return StageReport(_finish(context, result.move, 0, None)[1])
    except ParentsConflict as conflict:
        reason = (
            f"its blockers' pull requests conflict with each other in {one_line(', '.join(conflict.files))}; merge one"
        )
        result = Result(partial(moves.escalate, code=HoldCode.UNUSABLE, reason=reason))
    except (ForeignCommit, TooLarge) as error:
        result = Result(partial(moves.escalate, code=HoldCode.UNUSABLE, reason=str(error)))
    except Unpushable as error:
        result = pushable.paused(project, error)
    except BlockersLost as lost:
        result = Result(partial(working.blockers_lost, keys=lost.keys, reason=str(lost)))
    except (Refusal, Unreachable):
        raise
    except Exception as error:
        if not (outage := as_outage(error)):
            why = f"{stage} broke off: {one_line(str(error) or repr(error), 500)}"
            _finish(
                context, lambda task: recovery.interrupted(task, why, recovery.MAX_ERRORS, datetime.now(UTC)), 0, None
            )
            raise
        delayed, cut_off = delay(project, task, outage), bool(context.claim.unsaved_calls)
        return StageReport(_finish(context, _bounded(delayed) if cut_off else delayed, 0, None)[1])
    seconds = time.monotonic() - started
    record_recovery(project.store, project.name)
    _watch_for_a_common_cause(context, stage, result)
    spent = seconds if result.spends_runtime or seconds > REFUSAL_SECONDS else 0
    # Dagster goes on to the run's next stage, and only after a materialization.
    ahead = next(iter(this.stages[this.stages.index(stage) + 1 :]), None) if result.facts is not None else None
    measured = {"stage": stage, "seconds": round(seconds, 3), "passed": result.facts is not None}
    step = partial(
        passes.with_result,
        step=result.move,
        broke_off=result.broke_off,
        cut_off=result.cut_off,
        worked=result.spends_runtime,
    )
    task, message = _finish(context, step, spent, ahead, **measured)
    finished_call.forget(context)
    if task.stage in (Stage.MERGE, None):
        files.remove(project.workspace(task.key).caches)
        for candidate in task.contest.candidates if task.contest else ():  # their commits stay
            files.remove(project.workspace(task.key, candidate.slot).path)
    shared = {**links(task), "duration (s)": round(seconds, 1), "log": str(context.journal.path)}
    checks = [Check(check.name, check.passed, {**check.facts, **shared}) for check in result.checks]
    return StageReport(message, None if result.facts is None else {**result.facts, **shared}, checks, result.candidates)


def _bounded(step: Step) -> Step:
    return lambda task: recovery.after_cut_off_call(step(task))


def _replacement(context: Context) -> Result | None:
    """Return a result that replaces this stage, if the task is out of time or already has a pull request.

    Raises `Unpushable` if its work could not be published.
    """
    task = context.task
    if context.claim.agent is None and task.stage is not Stage.IMPLEMENTATION:
        return None
    if passes.is_out_of_time(task, context.project.settings):
        return Result(passes.out_of_time)
    if not task.begun and (pr := context.destination.find_pull_request(task)):
        return Result(partial(following.pull_request_found, pr=pr))
    if not task.begun and task.is_issue and (rival := context.project.forge.host.rival(task)):
        with context.claim.changing() as (ledger, stored):
            claim.refund(ledger, stored)
        return Result(partial(following.addressed, rival=rival))
    pushable.check_pushable(context.project, task)
    return None


def _watch_for_a_common_cause(context: Context, stage: Stage, result: Result) -> None:
    """Pause the project if the base is broken, or if several tasks have failed in the same way."""
    with context.claim.changing() as (ledger, task):
        before = state = ledger.project(task.project)
        if result.pause:
            state = state.but(paused=result.pause)
        elif result.symptom and task.spec.command is None and not task.spec.policy.optional:
            state = state.failing(task.key, result.symptom)
        elif stage is Stage.VERIFICATION and result.facts:
            state = state.but(streak=Streak())
        ledger.put_project(state)
        if state.paused and state.paused != before.paused:
            ledger.record(
                task.project, "paused", f"{state.paused.reason}: {tail(state.paused.output, 600)}".removesuffix(": ")
            )


def _finish(context: Context, step: Step, seconds: float, ahead: Stage | None, /, **data: object) -> tuple[Task, str]:
    with context.claim.changing() as (ledger, before):
        move = passes.stage_ended(before, step, seconds, ahead)
        task = ledger.apply(move, **data)
        if task.stage is not before.stage:
            progress = {"wave_index": task.wave, "task_id": task.key, "progress_pct": progress_at(task.stage)}
            ledger.record(task.project, "TASK_PROGRESS", "", task.key, **progress)
        ledger.queue_added(task)
        return task, move.message
