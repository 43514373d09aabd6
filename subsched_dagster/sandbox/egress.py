"""Describes a sandbox's only way out: a network whose one other member is a proxy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import docker
from docker.errors import NotFound

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.squid import proxy_environment


@dataclass(frozen=True)
class Egress:
    """The network that a sandbox joins, and the proxy on it."""

    network: str
    proxy_container: str
    env: Callable[[Iterable[str]], dict[str, str]]
    """Given a command's services, returns the variables with which it uses the proxy."""

    @property
    def options(self) -> dict[str, Any]:
        """Return the Docker options that put a container on this network."""
        # Docker's resolver forwards unknown names even from an internal network, so it is given nobody to ask.
        return {"network": self.network, "dns": ["127.0.0.1"], "dns_opt": ["timeout:1", "attempts:1"]}


def operators_egress(client: docker.DockerClient, isolation: Isolation) -> Egress:
    """Return the user's own network and proxy, after checking that the proxy runs the pinned image."""
    assert isolation.network
    assert isolation.proxy_url
    assert isolation.proxy_image
    name = isolation.proxy_url.removeprefix("http://").partition(":")[0]
    pinned = engine.inspect_image(client, isolation.proxy_image, "isolation.proxy_image")["Id"]
    with engine.outages():
        try:
            client.networks.get(isolation.network)
            proxy = client.containers.get(name)
        except NotFound as error:
            advice = "Create it, or remove isolation.network and isolation.proxy_url to let subsched make its own."
            raise Outage("docker", f"{error.explanation}. {advice}", lasting=True) from None
    if proxy.status != "running":
        raise Outage("docker", f"The proxy is not running. Run: docker start {name}", lasting=True)
    if proxy.attrs["Image"] != pinned:
        raise Outage("docker", f"{name} does not run isolation.proxy_image. Start it from that image.", lasting=True)
    return Egress(isolation.network, name, partial(proxy_environment, isolation.proxy_url))
