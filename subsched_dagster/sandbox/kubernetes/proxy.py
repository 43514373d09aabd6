"""Runs a sandbox's Squid in a pod of its own, because no policy can tell the containers of one pod apart."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from ipaddress import ip_address

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.kubernetes import specs
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER, Cluster, Json
from subsched_dagster.sandbox.kubernetes.pods import Pod
from subsched_dagster.sandbox.kubernetes.streams import Stream
from subsched_dagster.sandbox.squid import RUN, Squid

# The first two lines say what it can reach, and a sandbox must not.
_START = f"""
sed -n 's/^nameserver/resolver/p' /etc/resolv.conf >&2
[ -z "$2" ] || timeout 2 getent ahosts "$2" | sed -n '1s/^/outside /p' >&2
head -c "$1" | tar -xmC /tmp && {RUN}
"""


def proxy_spec(cluster: Cluster, isolation: Isolation) -> Json:
    assert isolation.proxy_image
    resources, mounts = specs.limits(1, "256m", share=0.25), [{"name": "tmp", "mountPath": "/tmp"}]
    container = specs.idle_container("proxy", isolation.proxy_image, resources, mounts)
    return specs.pod_spec(cluster, [container], [specs.scratch("tmp", "4m")], isolation.kubernetes)


class ProxyPod:
    """A Squid that is listening, and serves one sandbox."""

    def __init__(
        self, pod: Pod, sandbox: Pod, allowlist: Allowlist, hosts: Sequence[str], stack: ExitStack, *, with_login: bool
    ) -> None:
        self.pod, self.squid = pod, Squid(allowlist, with_login=with_login)
        self._host = next((host for host in hosts if not host.startswith(".")), "")
        files = self.squid.files(pod.address, f"{sandbox.address}/{ip_address(sandbox.address).max_prefixlen}")
        argv = ["/bin/sh", "-c", _START, "proxy", str(len(files)), self._host]
        stream = stack.enter_context(Stream(pod, "proxy", argv, files))
        self._reader = stream.in_background(lambda: self.squid.read(stream.frames()))
        if trouble := self.squid.wait_until_listening():
            pod.look()
            raise Outage(CLUSTER, trouble, lasting=self.squid.is_missing)

    @property
    def beyond(self) -> dict[str, str]:
        """What lies past the proxy, as `ADDRESS/PORT`, each with its name."""
        kinds = {"resolver": (53, "the name server"), "outside": (443, self._host)}
        found = re.findall(r"(?m)^(resolver|outside)\s+([0-9a-f.:]+)", self.squid.log)
        return {f"{address}/{kinds[kind][0]}": kinds[kind][1] for kind, address in found}

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    def read_to_the_end(self) -> None:
        """Once its pod is gone, wait for the rest of its log, so that a last refusal is not missed."""
        self._reader.join(5)
