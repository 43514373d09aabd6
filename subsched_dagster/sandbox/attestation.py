"""Checks, before a container starts, that the engine really applied the restrictions that were asked for.

Any doubt raises `Outage`, and no setting overrides that.
"""

from collections.abc import Collection, Mapping
from typing import Any

import docker
from docker.models.containers import Container

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.egress import Egress

_LIMITS = {"MemoryLimit": "memory", "PidsLimit": "processes", "CpuCfsQuota": "CPU"}


def _refuse(reason: str, *, lasting: bool = True) -> Outage:
    return Outage("docker", f"Isolation cannot be proved: {reason}", lasting=lasting)


def check_engine(info: Mapping[str, Any]) -> None:
    """Refuse an engine that cannot run Linux containers with limits, as the user, and apart from the host."""
    if info.get("OSType") != "linux":
        raise _refuse("the engine does not run Linux containers. Switch it to them.")
    if "BuildahVersion" in info:  # only Podman reports one
        raise _refuse(
            f"this engine is Podman {info.get('ServerVersion')}. It ignores the option that takes the host off an "
            "internal network, so a sandbox could reach the host past the proxy. Nor does it report that all "
            "capabilities are dropped. Use Docker Engine, and name it with DOCKER_HOST or `docker context use`."
        )
    if lacking := [what for key, what in _LIMITS.items() if not info.get(key)]:
        raise _refuse(f"the engine cannot limit {' or '.join(lacking)}. Turn on or delegate those cgroup controllers.")
    if "name=userns" in (info.get("SecurityOptions") or ()):
        raise _refuse("the engine remaps users, so a sandbox's files would not be yours. Use a rootless engine.")


def image_environment(image: Mapping[str, Any]) -> dict[str, str]:
    """Return the environment variables that an image sets."""
    return dict(entry.partition("=")[::2] for entry in image["Config"].get("Env") or ())


def check_container(
    container: Container, *, user: str, mounts: set[str], eased_with: Collection[str] | None = None
) -> None:
    """Refuse a container that lacks a restriction, has another user, or mounts more than `mounts`.

    A service that is `eased_with` some capabilities may have those, and may write to its own root.
    """
    host, config = container.attrs["HostConfig"], container.attrs["Config"]
    added = {name.removeprefix("CAP_") for name in host["CapAdd"] or ()} - set(eased_with or ())
    promises = {
        "a read-only root": host["ReadonlyRootfs"] or eased_with,
        "no capabilities": host["CapDrop"] == ["ALL"] and not added and not host["Privileged"],
        "no new privileges": any(option.startswith("no-new-privileges") for option in host["SecurityOpt"] or ()),
        "a CPU limit": host["NanoCpus"],
        "a memory limit": host["Memory"],
        "a process limit": (host["PidsLimit"] or 0) > 0,
        "its own processes and devices": not host["PidMode"] and host["IpcMode"] != "host" and not host["Devices"],
        f"the user {user}": config["User"] == user,
    }
    if broken := [promise for promise, kept in promises.items() if not kept]:
        raise _refuse(f"the engine made a container without {', '.join(broken)}. Check its plugins and settings.")
    if extra := {mount["Destination"] for mount in container.attrs["Mounts"]} - mounts:
        raise _refuse(f"the container would also mount {', '.join(sorted(extra))}. Remove VOLUME from its image.")


def check_joined(container: Container, holder: Container) -> None:
    """Refuse a container that has any network but that of `holder`, which has been checked already."""
    if (mode := container.attrs["HostConfig"]["NetworkMode"]) != f"container:{holder.id}":
        raise _refuse(f"the container is on {mode} instead of the network of its services.")


def check_network(client: docker.DockerClient, container: Container, egress: Egress | None) -> None:
    """Refuse a container that can reach anything but its proxy. With no `egress`, it may have no network at all."""
    joined, wanted = set(container.attrs["NetworkSettings"]["Networks"]), egress.network if egress else "none"
    if joined != {wanted}:
        raise _refuse(f"the container is on {', '.join(sorted(joined))} instead of {wanted}.")
    if egress is None:
        return
    network = client.api.inspect_network(egress.network)
    if not network["Internal"]:
        raise _refuse(f"{egress.network} has a route out. Make it again with: docker network create --internal")
    members = {member["Name"] for member in network["Containers"].values()}
    if strangers := members - {egress.proxy_container}:
        reason = f"{egress.network} also has {', '.join(sorted(strangers))}. Only the proxy may be on it."
        raise _refuse(reason, lasting=False)  # perhaps a killed worker's sandbox, about to be removed
    if not members:
        raise _refuse(f"the proxy is not on it. Run: docker network connect {egress.network} {egress.proxy_container}")
