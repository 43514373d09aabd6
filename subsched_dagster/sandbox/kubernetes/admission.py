"""Checks that the API server has admitted what was asked for, since a webhook may change any of it."""

from collections.abc import Iterator

from kubernetes.utils import parse_quantity

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER, Json

# A cluster may add these. They choose a node, or name a default, and give a pod nothing.
_MAY_BE_ADDED = {
    *("affinity", "nodeName", "nodeSelector", "overhead", "preemptionPolicy", "priority", "priorityClassName"),
    *("runtimeClassName", "schedulerName", "topologySpreadConstraints", "dnsPolicy", "serviceAccount"),
    *("serviceAccountName", "imagePullPolicy", "resizePolicy", "terminationMessagePath", "terminationMessagePolicy"),
    *("seLinuxOptions", "ephemeral-storage"),
}
_MAY_BE_CHANGED = {"imagePullSecrets", "requests", "tolerations"}
_QUANTITIES = {"cpu", "memory", "sizeLimit"}
_MORE_NETWORKS = "k8s.v1.cni.cncf.io/networks"  # no network policy holds on those


def refusal(reason: str) -> Outage:
    return Outage(CLUSTER, f"Isolation cannot be proved: {reason}", lasting=True)


def check_admitted(asked: Json, admitted: Json) -> None:
    """Refuse a pod, or a Job's template, that differs from what was asked in anything but its placement."""
    metadata = admitted["metadata"]
    changes = list(_differences(asked["spec"], admitted["spec"], "spec"))
    labels = metadata.get("labels", {})
    changes += [f"the label {key}" for key, value in asked["metadata"]["labels"].items() if labels.get(key) != value]
    changes += ["its networks"] if _MORE_NETWORKS in metadata.get("annotations", {}) else []
    if changes:
        advice = "Exempt subsched's pods from the admission webhook or policy that does that."
        raise refusal(f"the cluster has changed {', '.join(changes[:5])} of a pod. {advice}")


def without_token(pod: Json) -> Json:
    """Return a pod less the volume that the API server adds for its service account's token, and the mounts of that."""

    def others(named: list[Json]) -> list[Json]:
        return [each for each in named if not each["name"].startswith("kube-api-access-")]

    spec = pod["spec"]
    containers = [each | {"volumeMounts": others(each.get("volumeMounts", []))} for each in spec["containers"]]
    return pod | {"spec": spec | {"containers": containers, "volumes": others(spec.get("volumes", []))}}


def _differences(asked: object, admitted: object, path: str) -> Iterator[str]:
    name = path.rpartition(".")[2]
    if isinstance(asked, dict) and isinstance(admitted, dict):
        for key in sorted((asked.keys() | admitted.keys()) - _MAY_BE_CHANGED):
            if key in asked or (key not in _MAY_BE_ADDED and name != "nodeSelector"):
                yield from _differences(asked.get(key), admitted.get(key), f"{path}.{key}")
    elif isinstance(asked, list) and isinstance(admitted, list) and len(asked) == len(admitted):
        for place, pair in enumerate(zip(asked, admitted, strict=True)):
            yield from _differences(*pair, f"{path}[{place}]")
    elif _meaning(name, asked) != _meaning(name, admitted):
        yield path


def _meaning(name: str, value: object) -> object:
    """Return a value in the form that the API server, or a mirror of the registry, leaves alone."""
    if isinstance(value, str) and name in _QUANTITIES:
        return parse_quantity(value)
    if isinstance(value, str) and name == "image":
        return value.rpartition("@")[2]
    return None if value in ("", [], {}) else value
