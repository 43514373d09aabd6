"""`subsched isolation setup`: builds the images, makes the auth folders and writes the settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from pydantic import ValidationError

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.settings import Settings
from subsched_dagster.config.settings_file import update_section
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.onboarding.baking import with_dependencies
from subsched_dagster.operations.onboarding.drafting.image import recipe
from subsched_dagster.operations.onboarding.drafting.stack import Stack
from subsched_dagster.operations.onboarding.learning import learn_hosts
from subsched_dagster.operations.onboarding.reading.files import Files
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from subsched_dagster.project import Project
from subsched_dagster.runtime import worker_image
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.building import LABEL, Builder, find_image
from subsched_dagster.sandbox.container import ContainerSandbox

UNBUILT = dict.fromkeys(("image", "proxy_image"), "sha256:" + "0" * 64)
"""Placeholders with which the settings load before their images exist."""


@dataclass(frozen=True)
class Choices:
    """The flags of `subsched isolation setup`."""

    toolchain: str | None = None
    dockerfile: Path | None = None
    allow_hosts: tuple[str, ...] = ()
    build_network: str | None = None


def set_up_isolation(
    project: Project, choices: Choices, say: Callable[[str], None], *, for_a_cluster: bool = False
) -> None:
    """`for_a_cluster` leaves out what only this machine would use: the worker's image and the auth folders."""
    path = project.checkout.settings_file
    if not path.exists():
        raise InvalidInput(f"there is no {path}; run `subsched init` first")
    values = _values_from_flags(project, choices)
    isolation = _updated(project.settings.isolation, values)
    builder = Builder(engine.connect(), say, choices.build_network)
    with engine.outages():
        attestation.check_engine(builder.client.info())

    if not isolation.network and _should_build(builder, project.settings.isolation.proxy_image):
        say("Building the proxy's image")
        values["proxy_image"] = builder.shipped("proxy")
    if not for_a_cluster and worker_image.is_wanted(project, builder.client):
        say("Building the run worker's image")
        worker_image.build(builder.client, say, choices.build_network)
    for service in project.settings.verification.services.values():
        builder.pull(service.image)
    rebuild = choices.toolchain or choices.dockerfile or _should_build(builder, project.settings.isolation.image)
    if rebuild:
        say("Building the sandbox's image")
        stack = detect_stack(project.checkout.root)
        values["image"] = _sandbox_image(builder, project, stack, isolation)
        # Only the first time, so that a host which the operator removes stays out.
        if stack.unasked and not (isolation.network or project.settings.isolation.image):
            sandbox = ContainerSandbox(_updated(isolation, values), project.home)
            values["allow_hosts"] = learn_hosts(project, sandbox, stack.unasked, isolation.allow_hosts, say)
    if not for_a_cluster:
        values["auth"] = auth_folders(project.settings, project.settings.agents_with_login, say)
    update_section(path, "isolation", values)
    if rebuild and project.settings.verification.setup:
        update_section(path, "isolation", {"image": with_dependencies(project, builder, _updated(isolation, values))})


def _values_from_flags(project: Project, choices: Choices) -> dict[str, object]:
    """Return the keys of the `isolation` section that the flags set."""
    values: dict[str, object] = {"backend": "container"}
    if choices.toolchain or choices.dockerfile:
        own, root = choices.dockerfile and choices.dockerfile.resolve(), project.checkout.root
        dockerfile = own and str(own.relative_to(root) if own.is_relative_to(root) else own)
        values |= {"toolchain": choices.toolchain, "dockerfile": dockerfile}
    if choices.allow_hosts:
        values["allow_hosts"] = list(dict.fromkeys([*project.settings.isolation.allow_hosts, *choices.allow_hosts]))
    return values


def _updated(isolation: Isolation, values: dict[str, object]) -> Isolation:
    """Return the section with these values, and with placeholders for the images that are not built yet."""
    try:
        return Isolation.model_validate(UNBUILT | isolation.model_dump(exclude_unset=True) | values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"isolation {' '.join(map(str, fault['loc'][:1]))}: {fault['msg']}") from None


def _should_build(builder: Builder, pinned: str | None) -> bool:
    """Return whether to build an image. One that the operator pinned is left in place."""
    if pinned and (image := find_image(builder.client, pinned)):
        return LABEL in (image["Config"].get("Labels") or {})
    return not pinned or "@" not in pinned


def _sandbox_image(builder: Builder, project: Project, stack: Stack, isolation: Isolation) -> str:
    root, verification = project.checkout.root, project.settings.verification
    if isolation.dockerfile:
        if not (root / isolation.dockerfile).is_file():
            raise InvalidInput(f"there is no Dockerfile at {root / isolation.dockerfile}")
        return builder.shipped("sandbox", {"BASE": builder.own(root, isolation.dockerfile)})
    commands = "\n".join(step.run for step in (*verification.setup_steps, *verification.gate_steps))
    wanted = recipe(Files(root), stack, commands, isolation.toolchain)
    base = wanted.base
    for other in wanted.others:
        base = builder.shipped("toolchains", {"BASE": base, "OTHER": other})
    return builder.shipped("sandbox", {"BASE": base, "TOOLS": wanted.tools})


def auth_folders(settings: Settings, agents: list[str], say: Callable[[str], None]) -> dict[str, str]:
    """Make these agents' auth folders, and return what `isolation.auth` should be."""
    folders = settings.isolation.auth.model_dump(exclude_none=True)
    for agent in agents:
        folder = folders.setdefault(agent, platformdirs.user_config_path("subsched") / "auth" / agent)
        if not folder.exists():
            folder.mkdir(mode=0o700, parents=True)
            say(f"Made {folder}")
    home = Path.home()
    return {
        name: f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
        for name, path in folders.items()
    }
