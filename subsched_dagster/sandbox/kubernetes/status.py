"""Reads from a pod's status, in words, why it does not run."""

import re

from subsched_dagster.sandbox.kubernetes.cluster import Json
from subsched_dagster.text import one_line

_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")


def loss(pod: Json | None) -> str | None:
    """Return how the cluster has taken a pod away, if it has. Its phase may still read `Running`."""
    if pod is None:
        return "was evicted or deleted"
    status, ready = pod["status"], _condition(pod, "Ready")
    # Only the node can say that a container is not ready. The control plane says it of the pod when the node is silent.
    if ready.get("status") == "False" and _condition(pod, "ContainersReady").get("status") == "True":
        return f"is on {pod['spec']['nodeName']}, which has stopped answering"
    if (disruption := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return f"was evicted ({_said(disruption)})"
    if status.get("reason"):
        return f"was ended by its node ({_said(status)})"
    return "was deleted" if pod["metadata"].get("deletionTimestamp") else None


def fault(pod: Json) -> str | None:
    """Return why a container cannot be made, such as an image that cannot be pulled."""
    waits = [each["state"]["waiting"] for each in containers(pod).values() if "waiting" in each["state"]]
    return next((f"cannot start ({_said(wait)})" for wait in waits if wait.get("reason") not in _ON_ITS_WAY), None)


def unscheduled(pod: Json) -> str | None:
    scheduled = _condition(pod, "PodScheduled")
    return f"cannot be scheduled ({_said(scheduled)})" if scheduled.get("status") == "False" else None


def slow_start(pod: Json) -> str:
    """Return why a pod that has had its time is still pending."""
    where = f"on {pod['spec'].get('nodeName', 'any node')}"
    return unscheduled(pod) or f"has not started {where}; check that its image and the volume can be had there"


def containers(pod: Json) -> dict[str, Json]:
    return {each["name"]: each for each in pod["status"].get("containerStatuses", ())}


def ending(pod: Json, name: str) -> Json | None:
    """Return how one of its containers has ended, if it has."""
    ended: Json | None = containers(pod).get(name, {}).get("state", {}).get("terminated")
    return ended


def _condition(pod: Json, kind: str) -> Json:
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def _said(found: Json) -> str:
    said = re.sub(r"(sha256:\w{12})\w+", r"\1", found.get("message") or found.get("reason") or "")
    return one_line(
        re.split(r"\.? (?:no new claims|preemption:)", said)[0], 400
    )  # the rest is what it cannot do about it
