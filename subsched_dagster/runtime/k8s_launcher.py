"""Starts the worker of each Dagster run as a Kubernetes Job."""

from functools import partial
from typing import Any

from dagster import DagsterRun
from dagster_k8s import K8sRunLauncher

from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import DATABASE_VARIABLE, Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime import launching
from subsched_dagster.runtime.internals import (
    DOCKER_IMAGE_TAG,
    CheckRunHealthResult,
    ConfigurableClassData,
    LaunchRunContext,
)
from subsched_dagster.runtime.job_spec import worker_pod
from subsched_dagster.runtime.job_worker import JobWorker
from subsched_dagster.runtime.run_projects import project_of
from subsched_dagster.sandbox.kubernetes.api import Api
from subsched_dagster.sandbox.kubernetes.cluster import Cluster


class HardenedK8sRunLauncher(K8sRunLauncher):
    """Runs each run as a Job that meets the `restricted` Pod Security Standard.

    Its parent merges a code location's context and a run's `dagster-k8s/config` tag into the Job. This class never
    reads those, nor a run's config, and takes no config of its own, so there is nothing to weaken it with.
    """

    def __init__(self, inst_data: ConfigurableClassData | None = None) -> None:
        # The parent's own would log in to the cluster, which the UI cannot and need not do.
        super(K8sRunLauncher, self).__init__()  # type: ignore[no-untyped-call]
        self._inst_data = inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    def launch_run(self, context: LaunchRunContext) -> None:
        if not (home := Home.locate()).database_url:
            raise InvalidInput(f"runs on Kubernetes need PostgreSQL; set {DATABASE_VARIABLE}")
        if project := project_of(context.dagster_run, home):
            launching.launch_pass(self._instance, context.dagster_run, project, partial(self._launch, context, project))
        else:
            self._launch(context, None, None)

    def _launch(self, context: LaunchRunContext, project: Project | None, task: Task | None) -> None:
        cluster, run = Cluster.here(), context.dagster_run
        arguments, variables = launching.arguments_of(context, self._instance), launching.variables_of(run, project)
        worker = JobWorker(Api(cluster), run.run_id)
        worker.start(worker_pod(cluster, Home.locate(), project, task, arguments, variables))
        self._instance.add_run_tags(run.run_id, {DOCKER_IMAGE_TAG: cluster.image})
        self._instance.report_engine_event(f"Launched as the Job {worker.name}", run, cls=type(self))

    @property
    def supports_resume_run(self) -> bool:
        return False  # the dispatch sensor starts a new pass instead

    @property
    def supports_run_worker_crash_recovery(self) -> bool:
        return False

    def terminate(self, run_id: str) -> bool:
        return launching.cancel(self._instance, run_id)

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        return launching.health_of(run)

    def get_run_worker_debug_info(self, run: DagsterRun, include_container_logs: bool | None = True) -> str | None:
        return launching.health_of(run).msg
