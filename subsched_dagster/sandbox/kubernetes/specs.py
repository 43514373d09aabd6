"""The parts that every pod of subsched's has. They meet the `restricted` Pod Security Standard."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from subsched_dagster.config.isolation import Placement, in_bytes
from subsched_dagster.sandbox.kubernetes.cluster import Cluster, Json

Role = Literal["sandbox", "sealed", "proxy", "worker"]
"""The chart's network policies go by this. A `sealed` sandbox has no proxy, and so no network at all."""
ROLE, RELEASE, OWNER = "subsched.role", "subsched.release", "subsched.owner"
_IDLE = "trap 'exit 0' TERM; while :; do sleep 86400 & wait $!; done"  # `wait` also collects orphans
_LOST_NODE = [  # in place of the default of five minutes
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
    for state in ("not-ready", "unreachable")
]


def owner_labels(cluster: Cluster, owner: str) -> dict[str, str]:
    """Return the labels by which one task's pods are found. A label cannot hold the owner's name itself."""
    return {RELEASE: cluster.release, OWNER: hashlib.sha256(owner.encode()).hexdigest()[:32]}


def pod_spec(cluster: Cluster, containers: Sequence[Json], volumes: Sequence[Json], placement: Placement) -> Json:
    security = {"runAsNonRoot": True, "runAsUser": cluster.user, "runAsGroup": cluster.user}
    tolerations = [each.model_dump(exclude_none=True) for each in placement.tolerations]
    optional = {
        "runtimeClassName": placement.runtimeClassName,
        "nodeSelector": placement.nodeSelector,
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
    }
    return {
        "containers": list(containers),
        "volumes": list(volumes),
        "securityContext": security | {"seccompProfile": {"type": "RuntimeDefault"}},
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "tolerations": [*tolerations, *_LOST_NODE],
        **{key: value for key, value in optional.items() if value},
    }


def container(name: str, image: str, resources: Json, mounts: Sequence[Json], **security: object) -> Json:
    hardened = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": True}
    return {
        "name": name,
        "image": image,
        "resources": resources,
        "volumeMounts": list(mounts),
        "securityContext": hardened | security,
    }


def idle_container(name: str, image: str, resources: Json, mounts: Sequence[Json]) -> Json:
    """Return a container that only waits. What it runs comes later, and so is in no spec."""
    return container(name, image, resources, mounts) | {"command": ["/bin/sh", "-c", _IDLE]}


def limits(cpus: float, memory: str, *, share: float = 1) -> Json:
    """Return a container's resources. It reserves `share` of its memory, and a quarter of that share of its cores."""
    requests = {"cpu": f"{max(round(cpus * share * 250), 1)}m", "memory": str(round(in_bytes(memory) * share))}
    return {"limits": {"cpu": f"{round(cpus * 1000)}m", "memory": str(in_bytes(memory))}, "requests": requests}


def scratch(name: str, size: str) -> Json:
    return {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": str(in_bytes(size))}}


def shared(cluster: Cluster) -> Json:
    return {"name": "shared", "persistentVolumeClaim": {"claimName": cluster.claim}}
