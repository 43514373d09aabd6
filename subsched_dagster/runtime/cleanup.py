"""Frees the tasks whose runs are gone, after removing whatever those runs left running."""

from datetime import datetime

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunsFilter
from dagster._core.launcher.base import WorkerStatus

from subsched_dagster.core import workflow
from subsched_dagster.core.task import Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.errors import Outage
from subsched_dagster.project import Project
from subsched_dagster.runtime.host_worker import host_workers

DISPATCH_TAG = "subsched/dispatch"
_LAUNCHED = (DagsterRunStatus.STARTING, DagsterRunStatus.CANCELING)


def dispatch_id(task: Task) -> str:
    """Unique even if a restored store repeats its counter."""
    assert task.claim
    return f"{task.project}/{task.key}/{task.dispatches}/{task.claim.expires_at.timestamp():.0f}"


def reclaim(project: Project, instance: DagsterInstance) -> None:
    with project.read() as ledger:
        claimed, now = [task for task in ledger.claimed_tasks() if task.project == project.name], ledger.now
    for task in claimed:
        run = _run_of(task, instance)
        if _is_over(task, run, instance, now):
            _release(project, task, cancelled=run is not None and run.status is DagsterRunStatus.CANCELED)
    for worker in host_workers(project.home):
        if (run := instance.get_run_by_id(worker.run_id)) and run.is_finished:
            worker.forget()


def _run_of(task: Task, instance: DagsterInstance) -> DagsterRun | None:
    assert task.claim
    if task.claim.run_id:
        return instance.get_run_by_id(task.claim.run_id)
    return next(iter(instance.get_runs(RunsFilter(tags={DISPATCH_TAG: dispatch_id(task)}), limit=1)), None)


def _is_over(task: Task, run: DagsterRun | None, instance: DagsterInstance, now: datetime) -> bool:
    assert task.claim
    if run is None or run.status is DagsterRunStatus.NOT_STARTED:
        return task.claim.expires_at < now  # a lost run request, or a run of another instance
    # Dagster's monitor checks only started runs, and would leave these for minutes.
    if run.status in _LAUNCHED and instance.run_launcher.supports_check_run_worker_health:
        health = instance.run_launcher.check_run_worker_health(run)
        if health.status is WorkerStatus.FAILED and (fresh := instance.get_run_by_id(run.run_id)):
            if fresh.status is DagsterRunStatus.CANCELING:
                instance.report_run_canceled(fresh, health.msg)
            elif not fresh.is_finished:
                instance.report_run_failed(fresh, health.msg)
    return run.is_finished


def _release(project: Project, seen: Task, *, cancelled: bool) -> None:
    if project.task(seen.key).claim != seen.claim:
        return
    try:
        if project.settings.isolation.backend != "disabled":
            project.sandbox.reap(project.owner(seen.key))
    except Outage as outage:
        project.suffer(outage)  # the claim stays until its container is known to be gone
        return
    with project.write() as ledger:
        task = ledger.task(project.name, seen.key)
        if not task.claim or task.claim != seen.claim:
            return
        freed = task.but(claim=None)
        if task.claim.stop or task.hold or task.complete:
            ledger.apply(Move(freed, "stopped", "its run has ended"))
        elif cancelled:
            ledger.apply(workflow.cancel(freed, "in the Dagster UI"))
        else:
            ledger.apply(workflow.interrupted(freed, "its run ended without a result", workflow.MAX_KILLS, ledger.now))
