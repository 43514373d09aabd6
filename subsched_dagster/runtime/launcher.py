"""Starts the worker of each Dagster run, in a container or as a process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dagster import DagsterRun, serialize_value
from dagster_docker import DockerRunLauncher

from subsched_dagster import locks
from subsched_dagster.errors import Outage
from subsched_dagster.home import Home
from subsched_dagster.lifecycle import moves
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime import worker_image
from subsched_dagster.runtime.environment import FORGE_ACCESS, PASS_VARIABLE, secrets_of
from subsched_dagster.runtime.internals import (
    DOCKER_IMAGE_TAG,
    PARTITION_NAME_TAG,
    CheckRunHealthResult,
    ExecuteRunArgs,
    LaunchRunContext,
    WorkerStatus,
)
from subsched_dagster.runtime.run_projects import project_of
from subsched_dagster.runtime.workers import ContainerWorker, HostWorker, worker_of
from subsched_dagster.sandbox import engine
from subsched_dagster.store.outages import record_outage

# By the end of the job's name. The last is a launch from an asset graph, such as the backlog's.
_JOBS_THAT_READ_THE_FORGE = ("__pass", "__queue", "__open_window", "__ASSET_JOB")


class HardenedDockerRunLauncher(DockerRunLauncher):
    """Runs a container project's pass in a hardened container, and anything else in a health-checked process.

    Its parent merges a code location's image and options into the container's. This class never reads them, nor a
    run's tags or config, and takes no config of its own, so there is nothing to weaken it with.
    """

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    def launch_run(self, context: LaunchRunContext) -> None:
        assert context.job_code_origin
        home, run = Home.locate(), context.dagster_run
        command = ExecuteRunArgs(context.job_code_origin, run.run_id, self._instance.get_ref())
        arguments = ["api", "execute_run", serialize_value(command)]
        project = project_of(run, home)
        if project is None or project.settings.isolation.backend != "container":
            reads_forge = run.job_name.endswith(_JOBS_THAT_READ_THE_FORGE)
            needs = _needs_of_a_pass(project) if project else FORGE_ACCESS if reads_forge else ()
            HostWorker(home, run.run_id).start(arguments, needs, _variables(run, project))
            return
        with project.store.read() as ledger:
            task = ledger.find_task(project.name, run.tags.get(PARTITION_NAME_TAG, ""))
        try:
            self._launch_pass(run, project, task, arguments)
        except Outage as outage:
            record_outage(project.store, project.name, outage)
            _free_reservation(project, task, outage)
            self._instance.report_run_failed(run, f"The pass cannot start: {outage}")

    def _launch_pass(self, run: DagsterRun, project: Project, task: Task | None, arguments: Sequence[str]) -> None:
        variables = _variables(run, project)
        if not worker_image.is_wanted(project, engine.connect()):
            HostWorker(project.home, run.run_id).start(arguments, _needs_of_a_pass(project), variables)
            return
        worker = ContainerWorker(project.home, run.run_id)
        with locks.holding(worker.record):
            storage = Path(self._instance.root_directory).resolve()
            image = worker.container.start(project, task, storage, arguments, variables)
        self._instance.add_run_tags(run.run_id, {DOCKER_IMAGE_TAG: image})
        self._instance.report_engine_event(f"Launched in the container {worker.container.name}", run, cls=type(self))

    @property
    def supports_resume_run(self) -> bool:
        return False  # the dispatch sensor starts a new pass instead

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if not run or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        if (home := Home.locate()).database_url:  # the UI may be far from the worker, so `dispatch` passes it on
            return True
        if worker := worker_of(home, run_id):
            worker.interrupt()
        return worker is not None

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        if not (worker := worker_of(Home.locate(), run.run_id)):
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The run has no worker.")
        try:
            death = worker.death()
        except Outage as outage:  # containers can outlive their engine, so silence proves nothing
            return CheckRunHealthResult(WorkerStatus.RUNNING, str(outage))
        return CheckRunHealthResult(WorkerStatus.FAILED if death else WorkerStatus.RUNNING, death)


def _needs_of_a_pass(project: Project) -> tuple[str, ...]:
    return (*FORGE_ACCESS, *secrets_of(project.checkout, project.settings))


def _variables(run: DagsterRun, project: Project | None) -> dict[str, str]:
    """Return the variable that lets the worker of a pass load only that job. Any other worker loads everything."""
    return {PASS_VARIABLE: project.name} if project and run.job_name == f"{project.name}__pass" else {}


def _free_reservation(project: Project, seen: Task | None, outage: Outage) -> None:
    """Put back a task whose run could not be launched."""
    with project.store.write() as ledger:
        task = ledger.task(project.name, seen.key) if seen else None
        if task and task.claim and not task.claim.run_id:
            ledger.apply(moves.delayed(task.but(claim=None), str(outage)))
