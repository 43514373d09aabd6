"""Describes a sandbox's only way out: a network whose one other member is a proxy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import docker
from docker.errors import NotFound

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import engine


@dataclass(frozen=True)
class Egress:
    """The network that a sandbox joins, and the proxy on it."""

    network: str
    proxy_url: str
    proxy_container: str
    authority: str = ""
    """The certificate that a command must trust, where the proxy adds a registry's password."""

    def env(self, services: Iterable[str]) -> dict[str, str]:
        """Return the variables that send a command's requests to the proxy, except those for its services."""
        local = ",".join(["localhost", "127.0.0.1", "::1", *services])
        env = {"HTTPS_PROXY": self.proxy_url, "HTTP_PROXY": self.proxy_url, "NO_PROXY": local}
        env |= {key.lower(): value for key, value in env.items()}
        env |= {"YARN_HTTPS_PROXY": self.proxy_url, "YARN_HTTP_PROXY": self.proxy_url}  # since 2, it reads only these
        env |= {"SUBSCHED_AUTHORITY": self.authority} if self.authority else {}
        # git would wait to be asked for the proxy's password.
        return env | {"NODE_USE_ENV_PROXY": "1", "GIT_HTTP_PROXY_AUTHMETHOD": "basic"}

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
    return Egress(isolation.network, isolation.proxy_url, name)
