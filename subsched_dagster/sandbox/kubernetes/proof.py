"""Proves from inside a sandbox, before its command starts, that it reaches its proxy and nothing else.

A cluster accepts a network policy whether or not anything enforces it, and a plugin that does takes a moment.
"""

import base64
import re
import time
from collections.abc import Mapping
from pathlib import Path

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.allowlist import PORT
from subsched_dagster.sandbox.base import Listener
from subsched_dagster.sandbox.kubernetes.admission import refusal
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER
from subsched_dagster.sandbox.kubernetes.pods import Pod, Stopped
from subsched_dagster.sandbox.kubernetes.policies import check_policies
from subsched_dagster.sandbox.kubernetes.proxy import ProxyPod
from subsched_dagster.sandbox.kubernetes.streams import ask
from subsched_dagster.text import one_line

PATIENCE_SECONDS = 20
_KUBELET_PORT = 10250


def prove_isolation(pod: Pod, proxy: ProxyPod | None, listener: Listener) -> dict[str, str]:
    """Raise unless the sandbox is closed in. Return the environment that its image gives it."""
    check_policies(pod.api.find("network_policy", {}), pod.seen["metadata"]["labels"])
    closed = {f"{pod.seen['status']['hostIP']}/{_KUBELET_PORT}": "its node"} | (proxy.beyond if proxy else {})
    wanted = [f"{proxy.pod.address}/{PORT}"] if proxy else []
    argv = ["bash", "-c", Path(__file__).with_suffix(".sh").read_text(), "proof", *closed, *wanted]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        code, said = ask(pod, "sandbox", argv)
        lines = said.splitlines()
        if code is None:
            pod.look()
            raise Outage(CLUSTER, "The sandbox's pod does not answer")
        if "done" not in lines:
            shown = one_line(re.sub(r"(?m)^environment .*", "", said), 200) or f"exit code {code}"
            raise refusal(f"the sandbox's image cannot try its network ({shown}). It needs bash and coreutils.")
        if "token" in lines:
            raise refusal("the sandbox has a service account's token.")
        reached = {line.removeprefix("open ") for line in lines if line.startswith("open ")}
        if reached == set(wanted):
            return _environment(said)
        if time.monotonic() > deadline:
            raise _trouble(reached - set(wanted), closed)
        if listener.should_stop():
            raise Stopped
        listener.waiting()


def _trouble(reached: set[str], names: Mapping[str, str]) -> Outage:
    if not reached:
        return Outage(CLUSTER, "A sandbox cannot reach its proxy. Check the namespace's network policies.")
    places = ", ".join(sorted(names.get(target, "the API server") for target in reached))
    advice = "Use a network plugin that enforces NetworkPolicy, also between a pod and its node."
    return refusal(f"a sandbox reaches {places} without its proxy. {advice}")


def _environment(said: str) -> dict[str, str]:
    text = base64.b64decode(re.findall(r"(?m)^environment (.*)", said)[0]).decode(errors="replace")
    return dict(entry.partition("=")[::2] for entry in text.split("\0") if entry)
