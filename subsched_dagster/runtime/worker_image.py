"""The run worker's image, which is named after the very code that the daemon runs."""

import hashlib
import os
import sys
from collections.abc import Callable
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
    files: dict[str, Path | str] = {"requirements.txt": _requirements(), "subsched_dagster": PACKAGE}
    image = Builder(client, say, network).shipped("worker", {"BASE": f"python:{_PYTHON}-slim-bookworm"}, files)
    with engine.outages():
        client.api.tag(image, "subsched-worker", version())
    return image


@cache
def version() -> str:
    """Return the image's tag, which changes with this package's files, its dependencies and Python's version."""
    digest = hashlib.sha256(f"{_PYTHON}\n{_requirements()}".encode())
    for path in sorted(PACKAGE.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(PACKAGE)) + b"\0" + path.read_bytes())
    return f"{metadata.version('subsched-dagster')}-{digest.hexdigest()[:16]}"


def _requirements() -> str:
    """Return a `requirements.txt` of all that a pass depends on, at the versions that are installed here."""
    pending = [("subsched-dagster", "postgres" if find_spec("dagster_postgres") else "")]
    seen: set[tuple[str, str]] = set()
    while pending:
        name, extra = pending.pop()
        for needed in map(Requirement, metadata.requires(name) or ()):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                wanted = {(canonicalize_name(needed.name), extra) for extra in ("", *needed.extras)}
                pending += [each for each in wanted - seen if each[0] not in _NOT_IN_A_PASS]
                seen |= wanted
    return "".join(
        f"{name}=={metadata.version(name)}\n" for name in sorted({name for name, _ in seen} - _NOT_IN_A_PASS)
    )
