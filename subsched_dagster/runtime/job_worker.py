"""A run's worker as a Kubernetes Job. Its methods raise `Outage` while the API server cannot be asked."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from subsched_dagster.errors import Outage
from subsched_dagster.runtime.worker_entry import TRIAL
from subsched_dagster.sandbox.base import STRAY_AGE
from subsched_dagster.sandbox.kubernetes import pods, specs, status
from subsched_dagster.sandbox.kubernetes.admission import check_admitted, without_token
from subsched_dagster.sandbox.kubernetes.api import Api
from subsched_dagster.sandbox.kubernetes.cluster import Cluster, Json
from subsched_dagster.text import tail

RUN_LABEL = "dagster/run-id"  # as dagster-k8s has it
SCHEDULING_PATIENCE = timedelta(minutes=2)
"""After that the task goes back to the queue, where it can say why it waits."""
NO_POD_PATIENCE = timedelta(seconds=30)
KEPT_SECONDS = 3600
"""Kubernetes removes a finished Job after this, in case no daemon does."""


@dataclass(frozen=True)
class JobWorker:
    api: Api
    run_id: str

    @classmethod
    def all(cls, cluster: Cluster, run_id: str | None = None) -> list[Self]:
        api, labels = Api(cluster), {specs.RELEASE: cluster.release} | ({RUN_LABEL: run_id} if run_id else {})
        ages = {job["metadata"]["labels"][RUN_LABEL]: pods.age(job) for job in api.find("job", labels)}
        # `doctor` removes its own, once it has read how that ended.
        return [cls(api, name) for name, age in ages.items() if not name.startswith(TRIAL) or age > STRAY_AGE]

    @property
    def name(self) -> str:
        return f"dagster-run-{self.run_id}"

    def start(self, pod: Json) -> None:
        labels = self._labels | {specs.ROLE: "worker"}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"template": template, "backoffLimit": 0, "ttlSecondsAfterFinished": KEPT_SECONDS}
        job = {"metadata": {"name": self.name, "labels": labels}, "spec": spec}
        check_admitted(template, self.api.create("job", job, dry=True)["spec"]["template"])
        # A webhook for pods sees only the pod that the Job will make.
        trial = self.api.create("pod", {"metadata": job["metadata"], "spec": pod}, dry=True)
        check_admitted(template, without_token(trial))
        self.api.create("job", job)

    def hindrance(self) -> str | None:
        return self._hindrance(self._pod())

    def death(self) -> str | None:
        pod = self._pod()
        if pod and not status.loss(pod) and (ended := status.ending(pod, "worker")):
            how = "ran out of memory" if ended.get("reason") == "OOMKilled" else f"exited with {ended['exitCode']}"
            return f"The run's pod {how}. Its last output:\n{tail(ended.get('message', ''), 2000)}"
        if pod and pod["metadata"].get("deletionTimestamp") and pod["status"]["phase"] == "Running":
            return None  # it is keeping its work; if its node is lost, its lease will end
        return self._hindrance(pod)

    def interrupt(self) -> None:
        if pod := self._pod():
            self.api.delete("pod", pod["metadata"]["name"])

    def remove(self) -> None:
        """Remove the Job. With its pod goes the worker's right to use the API server, wherever it may still run."""
        self.api.delete("job", self.name)
        pods.remove(self.api, self._labels, 0)

    def try_out(self, pod: Json) -> str | None:
        """Run a pod to its end, and return what went wrong, if anything."""
        try:
            self.start(pod)
            while not (death := self.death()):
                time.sleep(0.5)
            ended = status.ending(last, "worker") if (last := self._pod()) else None
            return None if ended and ended["exitCode"] == 0 else death
        finally:
            with suppress(Outage):
                self.remove()

    @property
    def _labels(self) -> dict[str, str]:
        return {specs.RELEASE: self.api.cluster.release, RUN_LABEL: self.run_id}

    def _pod(self) -> Json | None:
        return next(iter(self.api.find("pod", self._labels)), None)

    def _hindrance(self, pod: Json | None) -> str | None:
        if pod is None:
            job = self.api.read("job", self.name)
            if not job or job["status"].get("failed") or job["status"].get("succeeded"):
                return f"The run's pod {status.loss(None)}"
            refused = "The cluster makes no pod for the run, as when a quota is used up; see `kubectl describe job`"
            return refused if pods.age(job) > NO_POD_PATIENCE else None
        patience = SCHEDULING_PATIENCE if status.unscheduled(pod) else timedelta(seconds=pods.START_SECONDS)
        is_late = pod["status"]["phase"] == "Pending" and pods.age(pod) > patience
        why = status.loss(pod) or status.fault(pod) or (status.slow_start(pod) if is_late else None)
        return why and f"The run's pod {why}"
