"""Frees the tasks whose runs are gone, after removing whatever those runs left running."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunsFilter

from subsched_dagster.errors import Outage
from subsched_dagster.lifecycle import moves, passes, recovery, steering
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import TRAIN, Project
from subsched_dagster.runtime.launcher import HardenedDockerRunLauncher
from subsched_dagster.runtime.workers import Worker, worker_of, workers
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER, Cluster
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.stages.runner.claim import LEASE
from subsched_dagster.stages.train.claiming import broke_off
from subsched_dagster.store.outages import record_outage

DISPATCH_TAG = "subsched/dispatch"
LAUNCH_PATIENCE = timedelta(seconds=20)
"""How long a run may take to launch. One that starts later is harmless, as it must claim its task like any other."""
WAKING_PATIENCE = timedelta(seconds=30)
"""How long a worker gets to renew an expired claim, in case the machine has only been asleep."""
FOREIGN_LAUNCH_PATIENCE = timedelta(minutes=5)
"""The time to launch under another launcher, which leaves no record of its worker and may start a machine.

A cluster's gets as long, because it may first have to copy a workspace that was fenced off.
"""


def dispatch_id(task: Task) -> str:
    """Return the run key of a task's reservation. It is unique even if a restored store repeats its counter."""
    assert task.claim
    return f"{task.project}/{task.key}/{task.dispatches}/{task.claim.expires_at.timestamp():.0f}"


def reclaim(project: Project, instance: DagsterInstance) -> None:
    """Free each of the project's tasks whose run is over, and remove the workers of runs that have ended."""
    with project.store.read() as ledger:
        claimed, state, now = ledger.claimed_tasks(), ledger.project(project.name), ledger.now
    others = {task.claim.run_id for task in claimed if task.claim and task.project != project.name}
    for task in (task for task in claimed if task.project == project.name):
        run = _run_of(task, instance)
        try:
            if _is_over(task, run, project, instance, now):
                _release(project, task, run and instance.get_run_by_id(run.run_id))
        except Outage as outage:  # the claim stays until its containers are known to be gone
            if not state.down(outage.service, now):
                record_outage(project.store, project.name, outage)
    with suppress(Outage):
        for worker in (worker for worker in workers(project.home) if worker.run_id not in others):
            with suppress(Outage):
                _tend_worker(project, worker, instance)


def _tend_worker(project: Project, worker: Worker, instance: DagsterInstance) -> None:
    run = instance.get_run_by_id(worker.run_id)
    if run.is_finished if run else worker.death():
        with project.store.read() as ledger:
            has_a_task = any(task.claim and task.claim.run_id == worker.run_id for task in ledger.claimed_tasks())
        if not has_a_task:  # else it has only just ended, and can still say why
            worker.remove()
    elif run and run.status is DagsterRunStatus.CANCELING and project.store.shared:
        worker.interrupt()


def _run_of(task: Task, instance: DagsterInstance) -> DagsterRun | None:
    assert task.claim
    if task.claim.run_id:
        return instance.get_run_by_id(task.claim.run_id)
    return next(iter(instance.get_runs(RunsFilter(tags={DISPATCH_TAG: dispatch_id(task)}), limit=1)), None)


def _is_over(task: Task, run: DagsterRun | None, project: Project, instance: DagsterInstance, now: datetime) -> bool:
    """Say whether the run that has claimed the task is gone, and record its end if Dagster has not.

    Dagster's monitor checks only started runs, and would leave one that dies while starting for minutes.
    """
    assert task.claim
    if run and run.is_finished:
        return True
    run_id = run.run_id if run else task.claim.run_id
    worker = worker_of(project.home, run_id) if run_id else None
    # With SQLite, a worker that is seen to live keeps its claim, as after a laptop's sleep.
    if task.claim.run_id and (project.store.shared or not worker) and task.claim.expires_at < now:
        if not project.store.shared and not task.claim.doubted:
            _extend_once(project, task)
            return False
        ending: str | None = "The run has stopped renewing its claim."
    elif worker:
        ending = worker.death()
    elif task.claim.run_id:  # another launcher's, or another instance's
        return False
    elif run is None:  # a lost run request
        return task.claim.expires_at - LEASE + LAUNCH_PATIENCE < now
    else:
        ending = "The run was never launched." if _is_stuck(run, instance, now) else None
    if ending and run:
        _report_end(instance, run.run_id, ending)
    return ending is not None


def _extend_once(project: Project, seen: Task) -> None:
    """Give an expired claim a little more time, and note that it has had it."""
    with project.store.write() as ledger:
        if (task := ledger.task(project.name, seen.key)).claim and task.claim == seen.claim:
            ledger.save(task.but(claim=task.claim.but(expires_at=ledger.now + WAKING_PATIENCE, doubted=True)))


def _is_stuck(run: DagsterRun, instance: DagsterInstance, now: datetime) -> bool:
    """Say whether a run has waited too long for its worker. Time in the queue does not count."""
    ours = isinstance(instance.run_launcher, HardenedDockerRunLauncher)
    record = instance.get_run_record_by_id(run.run_id)
    waited = now - record.update_timestamp if record and run.status is not DagsterRunStatus.QUEUED else timedelta()
    return waited > (LAUNCH_PATIENCE if ours else FOREIGN_LAUNCH_PATIENCE)


def _report_end(instance: DagsterInstance, run_id: str, ending: str) -> None:
    if not (run := instance.get_run_by_id(run_id)) or run.is_finished:
        return
    try:
        if run.status is DagsterRunStatus.CANCELING:
            instance.report_run_canceled(run, ending)
        else:
            instance.report_run_failed(run, ending)
    except Exception:  # its event log may be damaged, which must not hold the task
        logging.getLogger(__name__).exception("Cannot record the end of run %s", run_id)


def _release(project: Project, seen: Task, run: DagsterRun | None) -> None:
    """Remove the run's worker and sandboxes, and then free the task, unless its claim has changed meanwhile."""
    assert seen.claim
    if project.task(seen.key).claim != seen.claim:
        return
    # The worker goes first, or it could start another sandbox.
    hindrance = None
    if (run_id := run.run_id if run else seen.claim.run_id) and (worker := worker_of(project.home, run_id)):
        hindrance = worker.hindrance()
        worker.remove()
    if seen.claim.contained:
        reap(project.home, owner_of(project.name, seen.key))
    if Cluster.find() and seen.claim.run_id:  # nothing there can show that they have ended
        project.fence(TRAIN if seen.claim.integrating else seen.key).breach()
    if hindrance and not (seen.claim.stop or (run and run.status is DagsterRunStatus.CANCELED)):
        record_outage(project.store, project.name, Outage(CLUSTER, hindrance))
    with project.store.write() as ledger:
        task = ledger.task(project.name, seen.key)
        if not task.claim or task.claim != seen.claim:
            return
        freed = task.but(claim=None)
        if task.claim.integrating:
            broke_off(ledger, task, hindrance or "its run ended without a result")
        elif task.claim.stop or task.hold or task.complete:
            ledger.apply(passes.run_ended(task))
        elif run and run.status is DagsterRunStatus.CANCELED:
            ledger.apply(steering.cancel(freed, "in the Dagster UI"))
        elif hindrance:
            ledger.apply(moves.delayed(freed, hindrance))
        else:
            is_silent = Cluster.find() and task.claim.run_id and task.claim.expires_at < ledger.now
            why = "its run fell silent, as when its node is lost" if is_silent else "its run ended without a result"
            ledger.apply(recovery.interrupted(freed, why, recovery.MAX_KILLS, ledger.now))
