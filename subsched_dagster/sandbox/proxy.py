"""Gives a sandbox a network of its own, with a Squid proxy as the only other member."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_network

import docker
from docker.errors import APIError
from docker.models.containers import Container

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.attachment import Attachment
from subsched_dagster.sandbox.egress import Egress
from subsched_dagster.sandbox.squid import RUN, Squid

UNPRIVILEGED = "65532:65532"


class Proxy:
    """A running Squid container. The caller removes it and its network, by their labels."""

    def __init__(self, container: Container, attachment: Attachment, network: str, squid: Squid) -> None:
        self._container, self._network, self.squid = container, network, squid
        container.start()
        self._reader = attachment.in_background(lambda: squid.read(attachment.frames()))
        # Its address is known only once it runs. It listens on that alone, so that other containers cannot use it.
        container.reload()
        endpoint = container.attrs["NetworkSettings"]["Networks"][network]
        self._address = endpoint["IPAddress"]
        subnet = str(ip_network(f"{self._address}/{endpoint['IPPrefixLen']}", strict=False)) if self._address else ""
        attachment.send(squid.files(self._address, subnet))

    @property
    def egress(self) -> Egress:
        return Egress(self._network, self._container.name or "", partial(self.squid.env, self._address))

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    def wait_until_listening(self) -> None:
        if trouble := self.squid.wait_until_listening():
            self._container.reload()  # if the engine is gone, say that instead
            raise Outage("docker", trouble, lasting=self.squid.is_missing)

    def stop(self) -> None:
        """End Squid and read its log to the end, so that a last refusal is not missed."""
        with suppress(APIError):  # it has ended already
            self._container.kill()
        self._reader.join(5)


@contextmanager
def start_proxy(
    client: docker.DockerClient, image: str, allowlist: Allowlist, labels: engine.Labels, *, with_login: bool
) -> Iterator[Proxy]:
    """Create a sandbox's network, and start a proxy on it that allows only these hosts."""
    name, squid = labels["subsched.sandbox"], Squid(allowlist, with_login=with_login)
    with ExitStack() as stack:
        with engine.outages():
            container = engine.create(
                client,
                image,
                "isolation.proxy_image",
                name=f"{name}-proxy",
                labels=dict(labels),
                entrypoint=["/bin/sh", "-c", f"tar -xmC /tmp && {RUN}"],
                user=UNPRIVILEGED,
                tmpfs={"/tmp": "size=4m"},
                network="bridge",
                sysctls={"net.ipv4.ip_forward": "0"},
                **engine.hardening(cpus=1, memory="256m", pids=32),
            )
            # An internal network alone still reaches the host, at the bridge's own address; this one has none.
            options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
            network = client.networks.create(name, driver="bridge", internal=True, options=options, labels=dict(labels))
            network.connect(container)
            attestation.check_container(container, user=UNPRIVILEGED, mounts=set())
            proxy = Proxy(container, stack.enter_context(Attachment(container)), name, squid)
        yield proxy
