"""Frees the tasks whose runs are gone, after removing whatever those runs left running."""

from contextlib import suppress
from datetime import datetime

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunsFilter

from subsched_dagster.core import recovery, workflow
from subsched_dagster.core.task import Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.errors import Outage
from subsched_dagster.project import Project
from subsched_dagster.runtime.workers import worker_of, workers
from subsched_dagster.sandbox.container import reap

DISPATCH_TAG = "subsched/dispatch"


def dispatch_id(task: Task) -> str:
    """Unique even if a restored store repeats its counter."""
    assert task.claim
    return f"{task.project}/{task.key}/{task.dispatches}/{task.claim.expires_at.timestamp():.0f}"


def reclaim(project: Project, instance: DagsterInstance) -> None:
    with project.read() as ledger:
        claimed, now = [task for task in ledger.claimed_tasks() if task.project == project.name], ledger.now
    for task in claimed:
        run = _run_of(task, instance)
        try:
            if _is_over(task, run, project, instance, now):
                _release(project, task, run)
        except Outage as outage:  # the claim stays until its containers are known to be gone
            if not project.state.down(outage.service, now):
                project.suffer(outage)
    for worker in workers(project.home):
        if (run := instance.get_run_by_id(worker.run_id)) and run.is_finished:
            with suppress(Outage):
                worker.remove()


def _run_of(task: Task, instance: DagsterInstance) -> DagsterRun | None:
    assert task.claim
    if task.claim.run_id:
        return instance.get_run_by_id(task.claim.run_id)
    return next(iter(instance.get_runs(RunsFilter(tags={DISPATCH_TAG: dispatch_id(task)}), limit=1)), None)


def _is_over(task: Task, run: DagsterRun | None, project: Project, instance: DagsterInstance, now: datetime) -> bool:
    assert task.claim
    if run is None or run.status is DagsterRunStatus.NOT_STARTED:
        return task.claim.expires_at < now  # a lost run request, or a run of another instance
    # Dagster's monitor checks only started runs, and would leave one that dies while starting for minutes.
    worker = None if run.is_finished else worker_of(project.home, run.run_id)
    if worker and (death := worker.death()) and (run := instance.get_run_by_id(run.run_id)):
        if run.status is DagsterRunStatus.CANCELING:
            instance.report_run_canceled(run, death)
        elif not run.is_finished:
            instance.report_run_failed(run, death)
    return run is not None and run.is_finished


def _release(project: Project, seen: Task, run: DagsterRun | None) -> None:
    if project.task(seen.key).claim != seen.claim:
        return
    # The worker goes first, or it could start another sandbox.
    if run and (worker := worker_of(project.home, run.run_id)):
        worker.remove()
    if seen.claim and seen.claim.contained:
        reap(project.home, project.owner(seen.key))
    with project.write() as ledger:
        task = ledger.task(project.name, seen.key)
        if not task.claim or task.claim != seen.claim:
            return
        freed = task.but(claim=None)
        if task.claim.stop or task.hold or task.complete:
            ledger.apply(Move(freed, "stopped", "its run has ended"))
        elif run and run.status is DagsterRunStatus.CANCELED:
            ledger.apply(workflow.cancel(freed, "in the Dagster UI"))
        else:
            ledger.apply(recovery.interrupted(freed, "its run ended without a result", recovery.MAX_KILLS, ledger.now))
