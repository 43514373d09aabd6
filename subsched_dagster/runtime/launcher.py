"""Starts the worker of each Dagster run, in a container or as a process."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dagster import DagsterRun
from dagster_docker import DockerRunLauncher

from subsched_dagster import locks
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime import launching, worker_image
from subsched_dagster.runtime.environment import FORGE_ACCESS, secrets_of
from subsched_dagster.runtime.internals import (
    DOCKER_IMAGE_TAG,
    CheckRunHealthResult,
    LaunchRunContext,
)
from subsched_dagster.runtime.run_projects import project_of
from subsched_dagster.runtime.workers import ContainerWorker, HostWorker
from subsched_dagster.sandbox import engine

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
        home, run, arguments = Home.locate(), context.dagster_run, launching.arguments_of(context, self._instance)
        project = project_of(run, home)
        if project is None or project.settings.isolation.backend != "container":
            reads_forge = run.job_name.endswith(_JOBS_THAT_READ_THE_FORGE)
            needs = _needs_of_a_pass(project) if project else FORGE_ACCESS if reads_forge else ()
            HostWorker(home, run.run_id).start(arguments, needs, launching.variables_of(run, project))
        else:
            launching.launch_pass(self._instance, run, project, partial(self._launch_pass, run, project, arguments))

    def _launch_pass(self, run: DagsterRun, project: Project, arguments: Sequence[str], task: Task | None) -> None:
        variables = launching.variables_of(run, project)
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
        return launching.cancel(self._instance, run_id)

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        return launching.health_of(run)


def _needs_of_a_pass(project: Project) -> tuple[str, ...]:
    return (*FORGE_ACCESS, *secrets_of(project.checkout, project.settings))
