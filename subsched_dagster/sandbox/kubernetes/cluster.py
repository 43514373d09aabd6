"""What the Helm chart tells subsched about the cluster that it runs in. This imports no client."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from subsched_dagster.config.isolation import PinnedImage, Placement
from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.home import WORKER_VARIABLE

CLUSTER = "cluster"
"""It, as the service of an outage."""
CLUSTER_VARIABLE = "SUBSCHED_CLUSTER"
OWN_POD = {"SUBSCHED_POD_NAME": "name", "SUBSCHED_POD_UID": "uid"}
"""The variables that say which pod a process is in, each with the field of the pod's metadata that it holds."""
CLUSTER_ACCESS = (CLUSTER_VARIABLE, *OWN_POD, "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG")
Json = dict[str, Any]


class WorkerPod(Placement):
    """Where a run's pod goes, and what it may use."""

    resources: Json = Field(default_factory=dict)


class Cluster(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    namespace: str
    release: str
    """Tells this installation's pods from another's."""
    claim: str
    """The ReadWriteMany volume."""
    volume: Path
    """Where that is mounted."""
    user: int
    image: PinnedImage
    """subsched's own, for the runs."""
    service_account: str
    secret: str
    """The Secret that has the daemon's variables."""
    image_pull_secrets: tuple[str, ...] = ()
    worker: WorkerPod = WorkerPod()

    @classmethod
    def find(cls) -> Self | None:
        if not (text := os.environ.get(CLUSTER_VARIABLE)):
            return None
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InvalidInput(f"{CLUSTER_VARIABLE} {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None

    @classmethod
    def here(cls) -> Self:
        if not (cluster := cls.find()):
            advice = "Run this there, with `kubectl exec`; docs/kubernetes.md has the steps."
            raise Outage(
                CLUSTER, f"isolation.backend: kubernetes works only in the chart's pod. {advice}", lasting=True
            )
        return cluster

    def mount(self, path: Path, place: str | None = None, *, read_only: bool = False) -> Json:
        """Return the mount that shows a pod one part of the volume, by default at its own path."""
        if not (real := path.resolve(strict=True)).is_relative_to(self.volume):
            reason = f"{path} is not on the shared volume, so no pod can have it. Move it into {self.volume}."
            raise Outage(CLUSTER, reason, lasting=True)
        mount: Json = {"name": "shared", "mountPath": place or str(path)}
        mount |= {"subPath": str(real.relative_to(self.volume))} if real != self.volume else {}
        return mount | ({"readOnly": True} if read_only else {})


def in_a_job() -> bool:
    """Say whether this process is the worker of a run in a cluster."""
    return CLUSTER_VARIABLE in os.environ and WORKER_VARIABLE in os.environ
