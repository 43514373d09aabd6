"""Makes a sandbox's pods, waits for them, and removes them."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.base import STRAY_AGE, Listener, SandboxLost, is_a_tasks
from subsched_dagster.sandbox.kubernetes import specs, status
from subsched_dagster.sandbox.kubernetes.admission import check_admitted
from subsched_dagster.sandbox.kubernetes.api import Api, Labels
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER, OWN_POD, Cluster, Json

START_SECONDS = 300
"""Time for a node to be added, or for an image to be pulled."""
REMOVAL_SECONDS = 60
LOOK_SECONDS = 3


class Stopped(Exception):
    """The listener has said stop before the command could start."""


class Pod:
    """A pod that was admitted as it was asked for. The caller removes it, by its labels."""

    def __init__(self, api: Api, role: specs.Role, name: str, labels: Labels, owner: str, spec: Json) -> None:
        self.api, self.name, self._what = api, name, "proxy" if role == "proxy" else "sandbox"
        metadata = {"name": name, "labels": {**labels, specs.ROLE: role}, "annotations": {specs.OWNER: owner}}
        self._asked = {"metadata": metadata | _ownership(), "spec": spec}
        # First as a trial, so that nothing which a webhook adds ever runs beside a workspace.
        for dry in (True, False):
            self.seen = api.create("pod", self._asked, dry=dry)
            check_admitted(self._asked, self.seen)
        self._seen_at = time.monotonic()

    @property
    def address(self) -> str:
        return str(self.seen["status"]["podIP"])

    def wait_until_running(self, listener: Listener) -> None:
        started, said = time.monotonic(), False
        while True:
            pod, waited = self.look(), time.monotonic() - started
            states = [each["state"] for each in status.containers(pod).values()]
            if states and not any("waiting" in state for state in states) and pod["status"].get("podIP"):
                return check_admitted(self._asked, pod)
            if why := status.fault(pod) or (status.slow_start(pod) if waited > START_SECONDS else None):
                raise Outage(CLUSTER, f"The {self._what}'s pod {why}{_advice(why)}")
            if listener.should_stop():
                raise Stopped
            if not said and (why := status.unscheduled(pod)):
                (listener.hindered or listener.note)(
                    f"Waiting up to {START_SECONDS // 60} minutes: the {self._what}'s pod {why}{_advice(why)}"
                )
                said = True
            listener.waiting()
            time.sleep(0.15 if waited < 5 else 0.5)

    def look(self) -> Json:
        """Return the pod as it is now, or raise if the cluster has taken it away."""
        self._seen_at = time.monotonic()
        pod = self.api.read("pod", self.name)
        if (why := status.loss(pod)) or pod is None:
            raise SandboxLost(CLUSTER, f"The {self._what}'s pod {why}")
        self.seen = pod
        return pod

    def mind(self) -> None:
        """Look at it now and then, since the stream from a lost node only falls silent."""
        if time.monotonic() - self._seen_at > LOOK_SECONDS:
            try:
                self.look()
            except SandboxLost:
                raise
            except Outage:  # the pod may well outlast the API server's absence
                pass


def _advice(why: str) -> str:
    """Return what to do about a pod for which no node has room."""
    cure = ". Unless the nodes are only busy, lower isolation.memory or isolation.cpus"
    return cure if "Insufficient" in why else ""


def _ownership() -> Json:
    """Have Kubernetes remove a pod with the one that has made it, such as a daemon's that was deleted meanwhile."""
    maker = {field: os.environ.get(name) for name, field in OWN_POD.items()}
    return {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", **maker}]} if all(maker.values()) else {}


def remove(api: Api, labels: Labels, patience: float) -> bool:
    """Remove the pods that have these labels, and return whether their nodes have confirmed their end."""
    deadline = time.monotonic() + patience
    while pods := api.find("pod", labels):
        if not (live := [pod for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]):
            break
        if time.monotonic() >= deadline:
            for pod in pods:
                api.delete("pod", pod["metadata"]["name"], at_once=True)
            return False
        for pod in (pod for pod in live if "deletionTimestamp" not in pod["metadata"]):
            api.delete("pod", pod["metadata"]["name"])
        time.sleep(0.15)
    for pod in pods:
        api.delete("pod", pod["metadata"]["name"], at_once=True)
    return True


@contextmanager
def removing(api: Api, labels: Labels) -> Iterator[None]:
    """Remove the pods that have these labels, however the block ends. Raises `SandboxLost` if they may live on."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, SandboxLost):
            _remove_for_sure(api, labels, error)
        else:  # whoever hears of it trusts nothing of the sandbox's end
            with suppress(Outage):
                remove(api, labels, 0 if isinstance(error, SandboxLost) else REMOVAL_SECONDS)
        raise
    _remove_for_sure(api, labels)


def _remove_for_sure(api: Api, labels: Labels, cause: Exception | None = None) -> None:
    try:
        is_gone = remove(api, labels, REMOVAL_SECONDS)
    except Outage as outage:
        raise SandboxLost(CLUSTER, str(cause if isinstance(cause, Outage) else outage)) from outage
    if not is_gone:
        raise SandboxLost(CLUSTER, "A sandbox's node has not confirmed its end")


def reap(cluster: Cluster, owner: str | None) -> None:
    """Remove the pods that a killed run of one task, or of any, has left behind."""
    labels = specs.owner_labels(cluster, owner) if owner else {specs.RELEASE: cluster.release}
    remove(Api(cluster), labels, LOOK_SECONDS)


def reap_strays(cluster: Cluster) -> None:
    """Remove the pods of a killed `doctor` or `login`. Those claim no task, so only a pod's age shows that."""
    for pod in (api := Api(cluster)).find("pod", {specs.RELEASE: cluster.release}):
        metadata = pod["metadata"]
        if not is_a_tasks(metadata.get("annotations", {}).get(specs.OWNER, "")) and age(pod) > STRAY_AGE:
            api.delete("pod", metadata["name"], at_once=True)


def age(found: Json) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(found["metadata"]["creationTimestamp"])
