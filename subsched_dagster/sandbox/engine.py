"""Talks to the Docker engine: makes hardened containers, removes them, and reports its failures in plain words."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from docker.types import LogConfig
from requests import RequestException

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import address

Labels = Mapping[str, str]

REMOVAL_SECONDS = 30


@contextmanager
def outages() -> Iterator[None]:
    """Turn whatever goes wrong with the engine into an `Outage`."""
    try:
        yield
    except APIError as error:
        raise Outage("docker", f"Docker refused a request: {error.explanation or error}") from error
    except (DockerException, RequestException, OSError) as error:
        cause = _first_cause(error)
        if isinstance(cause, PermissionError):
            reason = "This user may not use Docker's socket. Add the user to the docker group, and log in again."
            raise Outage("docker", reason, lasting=True) from error
        reason = f"Docker does not answer ({cause}). Start it, or point DOCKER_HOST at it."
        raise Outage("docker", reason) from error


def _first_cause(error: BaseException) -> BaseException:
    """Return the operating system's own error, which the Docker SDK wraps in three others."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError) and cause.errno is not None:
            return cause
        cause = cause.__cause__ or cause.__context__
    return error


def connect() -> docker.DockerClient:
    with outages():
        chosen = address.choose()
        return docker.DockerClient(chosen.url, tls=chosen.tls or False)


def operator(info: Mapping[str, Any]) -> str:
    """Return the container's `uid:gid` that is the current user on the host. Under a rootless engine, that is root."""
    return "0:0" if "name=rootless" in (info.get("SecurityOptions") or ()) else f"{os.geteuid()}:{os.getegid()}"


def limited(isolation: Isolation, info: Mapping[str, Any]) -> dict[str, Any]:
    """Return the hardening options, with the limits from the settings."""
    cpus = min(isolation.cpus, float(info["NCPU"]))  # the engine refuses a limit above its own count
    return hardening(cpus=cpus, memory=isolation.memory, pids=isolation.pids_limit)


def hardening(*, cpus: float, memory: str, pids: int) -> dict[str, Any]:
    """Return the Docker options that restrict every container that subsched makes."""
    return {
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "init": True,
        "nano_cpus": round(cpus * 1e9),
        "mem_limit": memory,
        "memswap_limit": memory,  # the sum of memory and swap, so no swap
        "pids_limit": pids,
        "log_config": LogConfig(type="none"),  # or the engine keeps a copy of all output
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": False,  # the operator's own proxy settings may hold a password
    }


def create(client: docker.DockerClient, image: str, setting: str, **options: Any) -> Container:
    """Create a container that waits for its stdin, without pulling the image.

    `setting` is the key that named the image, for the error if it is missing.
    """
    try:
        # With `detach`, the end of stdin would never reach the command.
        return client.containers.create(image, stdin_open=True, detach=False, **options)
    except ImageNotFound as error:
        raise _no_image(image, setting) from error


def inspect_image(client: docker.DockerClient, image: str, setting: str) -> dict[str, Any]:
    with outages():
        try:
            return dict(client.images.get(image).attrs)
        except ImageNotFound as error:
            raise _no_image(image, setting) from error


def _no_image(image: str, setting: str) -> Outage:
    reason = f"Docker has no image {image} ({setting}). Run `subsched isolation setup`, or pull it."
    return Outage("docker", reason, lasting=True)


def owner_labels(scope: str, owner: str) -> dict[str, str]:
    """Return the labels by which one task's containers are found. `scope` tells one home from another."""
    return {"subsched.scope": scope, "subsched.owner": owner}


def remove(client: docker.DockerClient, labels: Labels) -> None:
    """Remove the containers and networks that have all these labels, and return once the engine lists none."""
    filters: dict[str, Any] = {"label": [f"{key}={value}" for key, value in labels.items()]}
    deadline = monotonic() + REMOVAL_SECONDS
    with outages():
        while True:
            containers = client.api.containers(all=True, filters=filters)
            networks = client.api.networks(filters=filters)
            if not containers and not networks:
                return
            try:
                for container in containers:
                    client.api.remove_container(container["Id"], force=True, v=True)
                for network in networks:
                    client.api.remove_network(network["Id"])
            except APIError:
                # Usually another process is removing the same thing; the next listing tells.
                if monotonic() > deadline:
                    raise
                sleep(0.1)


@contextmanager
def removing(client: docker.DockerClient, labels: Labels) -> Iterator[None]:
    """Remove the containers and networks that have these labels, however the block ends.

    Labels also find a container whose creation a cancellation interrupted.
    """
    try:
        try:
            yield
        except Exception:
            remove(client, labels)
            raise
        remove(client, labels)
    except BaseException as error:
        # A cancellation, in the block or in the removal itself. An `Outage` must not replace it.
        if not isinstance(error, Exception):
            with suppress(Outage):
                remove(client, labels)
        raise
