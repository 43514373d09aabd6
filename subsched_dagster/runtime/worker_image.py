"""The run worker's image, which is named after the very code that the daemon runs."""

import hashlib
import os
import sys
from collections.abc import Callable, Collection, Iterable
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import docker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from subsched_dagster.project import Project
from subsched_dagster.sandbox import address, engine
from subsched_dagster.sandbox.building import Builder, find_image

PACKAGE = Path(__file__).parents[1]
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_NAME = "subsched-dagster"
_EXTRAS = {"kubernetes": "dagster_k8s", "postgres": "dagster_postgres", "mcp": "mcp", "notify": "apprise"}
_NOT_IN_A_PASS = {"dagster-webserver", "graphql-core", "pip", "starlette", "uvicorn"}


def engine_socket() -> Path | None:
    """Return the Docker engine's socket, or none if the engine is reached over a network."""
    with engine.outages():
        return address.choose().socket


def is_wanted(project: Project, client: docker.DockerClient) -> bool:
    """Say whether a pass's worker runs in a container.

    By default it does wherever a container shares this kernel's file locks, without which SQLite is not safe.
    It never does where commits are signed, which takes the operator's own key and agent.
    """
    if project.checkout.identity.signing is not None:
        return False
    if chosen := project.settings.isolation.run_worker:
        return chosen == "container"
    with engine.outages():
        return engine_socket() is not None and client.info()["KernelVersion"] == os.uname().release


def find(client: docker.DockerClient) -> str | None:
    image = find_image(client, f"subsched-worker:{version()}")
    return image["Id"] if image else None


def build(client: docker.DockerClient, say: Callable[[str], None], network: str | None = None) -> str:
    image = _build(Builder(client, say, network), more=set())
    with engine.outages():
        client.api.tag(image, "subsched-worker", version())
    return image


def build_for_a_cluster(builder: Builder) -> str:
    """Build the image that runs a cluster's daemon, its UI and its runs, with each extra that is installed here."""
    extras = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    return _build(builder, more=_pins(extras) - _pins_of_a_pass())


def _build(builder: Builder, more: set[str]) -> str:
    files: dict[str, Path | str] = {"requirements.txt": _requirements(), "more.txt": "".join(sorted(more))}
    files |= {"subsched_dagster": PACKAGE, "METADATA": metadata.distribution(_NAME).read_text("METADATA") or ""}
    return builder.shipped("worker", {"BASE": f"python:{_PYTHON}-slim-bookworm"}, files)


@cache
def version() -> str:
    """Return the image's tag, which changes with this package's files, its dependencies and Python's version."""
    digest = hashlib.sha256(f"{_PYTHON}\n{_requirements()}".encode())
    for path in sorted(PACKAGE.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(PACKAGE)) + b"\0" + path.read_bytes())
    return f"{metadata.version(_NAME)}-{digest.hexdigest()[:16]}"


def _requirements() -> str:
    return "".join(sorted(_pins_of_a_pass(), key=lambda pin: pin.partition("=")[0]))


def _pins_of_a_pass() -> set[str]:
    return _pins(["postgres" if find_spec("dagster_postgres") else ""], without=_NOT_IN_A_PASS)


def _pins(extras: Iterable[str], without: Collection[str] = ()) -> set[str]:
    """Return the lines of a `requirements.txt` for all that these extras need, at the versions that are installed."""
    pending = [(_NAME, extra) for extra in extras]
    seen: set[tuple[str, str]] = set()
    while pending:
        name, extra = pending.pop()
        for needed in map(Requirement, metadata.requires(name) or ()):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                wanted = {(canonicalize_name(needed.name), extra) for extra in ("", *needed.extras)}
                pending += [each for each in wanted - seen if each[0] not in without]
                seen |= wanted
    return {f"{name}=={metadata.version(name)}\n" for name, _ in seen if name not in (_NAME, *without)}
