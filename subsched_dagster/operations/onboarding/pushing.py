"""`subsched isolation setup` for a cluster: builds the images here as for Docker, and pushes them to a registry."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from subsched_dagster.config.isolation import DOCKER_ONLY
from subsched_dagster.config.settings_file import update_section
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.onboarding.isolation_setup import UNBUILT, Choices, set_up_isolation
from subsched_dagster.project import Project, settings_of
from subsched_dagster.runtime import worker_image
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.building import Builder
from subsched_dagster.sandbox.kubernetes.cluster import Cluster

_REGISTRY = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+|[\w-]+(?=:))(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*", re.ASCII)
_NAMES = {"image": "subsched-sandbox", "proxy_image": "subsched-proxy"}


def set_up_for_a_cluster(project: Project, choices: Choices, registry: str | None, say: Callable[[str], None]) -> str:
    """Write the settings of `backend: kubernetes`, and return subsched's own image, for the chart."""
    registry = _registry(project, registry)
    if not (path := project.checkout.settings_file).exists():
        raise InvalidInput(f"there is no {path}; run `subsched init` first")
    isolation = project.settings.isolation
    # An image that the operator has pinned in some registry stays theirs.
    theirs = {
        key: pin
        for key, name in _NAMES.items()
        if "@" in (pin := getattr(isolation, key) or "") and f"/{name}@" not in pin
    }
    if choices.toolchain or choices.dockerfile:
        theirs.pop("image", None)
    with tempfile.TemporaryDirectory() as folder:  # on a copy, so that a failure leaves the settings as they were
        (draft := Path(folder, path.name)).write_bytes(path.read_bytes())
        if isolation.backend == "kubernetes":
            update_section(draft, "isolation", {"backend": "container", "kubernetes": None, **UNBUILT, **theirs})
        here = replace(project, checkout=project.checkout.but(settings_path=draft))
        set_up_isolation(here, choices, say, for_a_cluster=True)
        built = settings_of(here.checkout).isolation
        builder = Builder(engine.connect(), say, choices.build_network)
        say("Building subsched's own image")
        own = builder.push(worker_image.build_for_a_cluster(builder), f"{registry}/subsched")
    values = built.model_dump(mode="json", include={"toolchain", "dockerfile"}) | dict.fromkeys(DOCKER_ONLY)
    values |= {"allow_hosts": list(built.allow_hosts)} if built.allow_hosts else {}
    for key, name in _NAMES.items():
        values[key] = theirs.get(key) or builder.push(getattr(built, key), f"{registry}/{name}")
    # In a cluster, `~` is the shared volume. A folder elsewhere on this machine would not be there.
    if isolation.backend != "kubernetes" or not all(map(isolation.auth.of, project.settings.agents_with_login)):
        values["auth"] = {agent: f"~/.config/subsched/auth/{agent}" for agent in project.settings.agents_with_login}
    update_section(path, "isolation", {"backend": "kubernetes", **values})
    for key in sorted(isolation.model_fields_set.intersection(DOCKER_ONLY)):
        say(f"Removed isolation.{key}, which only Docker has")
    return own


def _registry(project: Project, given: str | None) -> str:
    """Return where to push, which by default is where the last push went, or refuse a setup that could not work."""
    if Cluster.find():
        raise InvalidInput("a cluster cannot build images; run this in a checkout on a machine that has Docker")
    if not find_spec("dagster_k8s"):
        raise InvalidInput("the cluster's image copies this installation; install subsched with the `kubernetes` extra")
    if project.settings.isolation.network:
        raise InvalidInput("a cluster cannot use isolation.network and isolation.proxy_url; remove them")
    last = (project.settings.isolation.proxy_image or "").rpartition(f"/{_NAMES['proxy_image']}@")[0]
    registry = (last if given is None else given).strip().removeprefix("https://").rstrip("/")
    if not _REGISTRY.fullmatch(registry):
        raise InvalidInput(
            "--push-to: expected a registry with no scheme, perhaps with a path, such as registry.example.com/team"
        )
    return registry
