"""What both run launchers do alike."""

from collections.abc import Callable

from dagster import DagsterInstance, DagsterRun, serialize_value

from subsched_dagster.errors import Outage
from subsched_dagster.home import Home
from subsched_dagster.lifecycle import moves
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime.environment import PASS_VARIABLE
from subsched_dagster.runtime.internals import (
    PARTITION_NAME_TAG,
    CheckRunHealthResult,
    ExecuteRunArgs,
    LaunchRunContext,
    WorkerStatus,
)
from subsched_dagster.runtime.workers import worker_of
from subsched_dagster.store.outages import record_outage


def arguments_of(context: LaunchRunContext, instance: DagsterInstance) -> list[str]:
    """Return the arguments with which `dagster` executes a run."""
    assert context.job_code_origin
    command = ExecuteRunArgs(context.job_code_origin, context.dagster_run.run_id, instance.get_ref())
    return ["api", "execute_run", serialize_value(command)]


def variables_of(run: DagsterRun, project: Project | None) -> dict[str, str]:
    """Return the variable that lets the worker of a pass load only that job. Any other worker loads everything."""
    return {PASS_VARIABLE: project.name} if project and run.job_name == f"{project.name}__pass" else {}


def launch_pass(
    instance: DagsterInstance, run: DagsterRun, project: Project, launch: Callable[[Task | None], None]
) -> None:
    """Call `launch` with the run's task. After an outage, fail the run and put the task back."""
    with project.store.read() as ledger:
        seen = ledger.find_task(project.name, run.tags.get(PARTITION_NAME_TAG, ""))
    try:
        launch(seen)
    except Outage as outage:
        record_outage(project.store, project.name, outage)
        with project.store.write() as ledger:
            task = ledger.task(project.name, seen.key) if seen else None
            if task and task.claim and not task.claim.run_id:
                ledger.apply(moves.delayed(task.but(claim=None), str(outage)))
        instance.report_run_failed(run, f"The pass cannot start: {outage}")


def cancel(instance: DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    if not run or run.is_finished:
        return False
    instance.report_run_canceling(run)
    if (home := Home.locate()).database_url:  # the UI may be far from the worker, so `dispatch` passes it on
        return True
    if worker := worker_of(home, run_id):
        worker.interrupt()
    return worker is not None


def health_of(run: DagsterRun) -> CheckRunHealthResult:
    try:
        if not (worker := worker_of(Home.locate(), run.run_id)):
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The run has no worker.")
        death = worker.death()
    except Outage as outage:  # a worker can outlive its engine or its API server, so silence proves nothing
        return CheckRunHealthResult(WorkerStatus.RUNNING, str(outage))
    return CheckRunHealthResult(WorkerStatus.FAILED if death else WorkerStatus.RUNNING, death)
