"""The pod of a run's Job. Everything about it comes from the chart and from the operator's settings."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from subsched_dagster.config.schedule import local_zone
from subsched_dagster.home import DATABASE_VARIABLE, HOME_VARIABLE, WORKER_VARIABLE, Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import TRAIN, Project
from subsched_dagster.runtime.environment import FORGE_ACCESS, secret_variables
from subsched_dagster.runtime.worker_needs import AUTHORITIES, authority_files, files_to_read
from subsched_dagster.sandbox.kubernetes import specs
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER_VARIABLE, OWN_POD, Cluster, Json
from subsched_dagster.store.database import Store

GRACE_SECONDS = 60
"""The time that a cancelled run has to remove its sandbox and keep its work."""
_ALWAYS = (DATABASE_VARIABLE, "PG[A-Z]*", *AUTHORITIES)


def worker_pod(
    cluster: Cluster,
    home: Home,
    project: Project | None,
    task: Task | None,
    arguments: Sequence[str],
    variables: Mapping[str, str],
) -> Json:
    """Return the spec of a pass's pod, or without a `project` that of any other run. Its folders are made ready."""
    if project:
        needs = [*project.settings.secret_variables, *(FORGE_ACCESS if task and task.is_issue else ())]
        mounts = _mounts_of_a_pass(cluster, project, task)
    else:
        needs, mounts = [*FORGE_ACCESS, *secret_variables(Store(home))], [cluster.mount(cluster.volume)]
    plain = {CLUSTER_VARIABLE: os.environ[CLUSTER_VARIABLE], HOME_VARIABLE: str(home.path), WORKER_VARIABLE: "1"}
    plain |= {"HOME": str(cluster.volume), "TZ": local_zone(), **variables}
    hidden = [name for name in sorted(os.environ) if any(fnmatchcase(name, each) for each in (*_ALWAYS, *needs))]
    env: list[Json] = [{"name": name, "value": value} for name, value in plain.items()]
    env += [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": cluster.secret, "key": name, "optional": True}}}
        for name in hidden
    ]
    env += [
        {"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.{field}"}}}
        for name, field in OWN_POD.items()
    ]
    mounts.append({"name": "tmp", "mountPath": "/tmp"})
    container = specs.container("worker", cluster.image, cluster.worker.resources, mounts) | {
        "command": ["python", "-m", "subsched_dagster.runtime.worker_entry"],
        "args": [word.replace("$", "$$") for word in arguments],  # Kubernetes would expand `$(NAME)` to a secret
        "env": env,
        "workingDir": "/tmp",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    volumes = [specs.scratch("tmp", "256m"), specs.scratch("others", "1m"), specs.shared(cluster)]
    return specs.pod_spec(cluster, [container], volumes, cluster.worker) | {
        "serviceAccountName": cluster.service_account,
        "automountServiceAccountToken": True,
        "terminationGracePeriodSeconds": GRACE_SECONDS,
    }


def _mounts_of_a_pass(cluster: Cluster, project: Project, task: Task | None) -> list[Json]:
    """Return what the worker may read and write.

    Of the workspaces it has only its task's and the train's, each as a mount of its own. So if it is cut off, its
    writes follow the folder that is fenced off, and never reach the copy that has taken that path.
    """
    fences = [project.fence(key) for key in (TRAIN, *([task.key] if task else ()))]
    for fence in fences:
        fence.mend()
    writable = [project.home.store.parent, project.home.dagster, project.folder]
    writable += [project.checkout.git_dir] if task and not task.is_issue else []
    mounts = [cluster.mount(path) for path in writable]
    authorities = [path for path in authority_files() if path.is_relative_to(cluster.volume)]  # others are the image's
    readable = dict.fromkeys([*files_to_read(project, task), *authorities])
    mounts += [cluster.mount(path, read_only=True) for path in readable if path.exists()]
    mounts.append({"name": "others", "mountPath": str(fences[0].folder.parent)})
    return mounts + [cluster.mount(fence.folder) for fence in fences]
