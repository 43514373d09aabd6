"""The checks of `doctor` that are particular to a cluster. Import this only in one, as it needs the client."""

from uuid import uuid4

from subsched_dagster import locks
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import DATABASE_VARIABLE
from subsched_dagster.project import Project
from subsched_dagster.runtime.job_spec import worker_pod
from subsched_dagster.runtime.job_worker import JobWorker
from subsched_dagster.runtime.worker_entry import TRIAL
from subsched_dagster.sandbox.kubernetes.api import Api
from subsched_dagster.sandbox.kubernetes.cluster import Cluster


def check_cluster(project: Project) -> str:
    cluster = Cluster.here()
    if not project.store.shared:
        raise SubschedError(f"a cluster needs PostgreSQL; add {DATABASE_VARIABLE} to the Secret {cluster.secret}")
    return f"Kubernetes {Api(cluster).version()}, in the namespace {cluster.namespace}"


def check_worker(project: Project) -> str:
    cluster = Cluster.here()
    with locks.holding(project.home.lock(TRIAL)):  # which the worker must see
        pod = worker_pod(cluster, project.home, project, None, [TRIAL, project.name], {})
        if trouble := JobWorker(Api(cluster), f"{TRIAL}-{uuid4().hex}").try_out(pod):
            raise SubschedError(trouble.strip())
    return "its Job opens the store, sees the daemon's file locks, and has a sandbox write to a workspace"
