"""Runs each command in a hardened container of its own."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
from docker.models.containers import Container
from docker.types import Mount
from filelock import FileLock, Timeout

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.verification import Service
from subsched_dagster.home import Home
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.base import STRAY_AGE, Command, Ending, Exit, Listener, Sandbox, is_a_tasks
from subsched_dagster.sandbox.egress import Egress, operators_egress
from subsched_dagster.sandbox.interior import HOME, WORKSPACE, environment_of, folders_of
from subsched_dagster.sandbox.proxy import start_proxy
from subsched_dagster.sandbox.services import Namespace, hold_namespace
from subsched_dagster.sandbox.sweeper import swept_after_a_kill
from subsched_dagster.sandbox.watching import watch, watch_with
from subsched_dagster.sandbox.wrapper import Wrapper


class ContainerSandbox:
    def __init__(self, isolation: Isolation, home: Home, shared: Sequence[Path] = ()) -> None:
        """Every command may read those of the `shared` folders that exist, at their paths on the host."""
        if isolation.image is None or isolation.proxy_image is None:
            raise ValueError("a container sandbox needs the settings of backend: container")
        self._isolation, self._home, self._shared = isolation, home, shared
        self._namespace: Namespace | None = None
        self._image, self._proxy_image = isolation.image, isolation.proxy_image

    @contextmanager
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> Iterator[Sandbox]:
        if not services:
            yield self
            return
        attestation.check_engine(self._info)
        beside, labels = copy(self), self._labels(owner)
        with self._removing(labels), ExitStack() as stack:
            beside._namespace = self._start(services, None, labels, stack, listener)
            yield beside

    def run(self, command: Command, listener: Listener) -> Exit:
        assert not (self._namespace and (command.services or command.hosts is not None))
        wrapper, labels = Wrapper(command), self._labels(command.owner)
        allowlist = Allowlist(command.hosts or (), self._isolation, installs=command.installs)
        attestation.check_engine(self._info)
        own_network = self._isolation.network if command.hosts is not None else None
        with ExitStack() as stack:
            if own_network and not self._take_turn(own_network, stack, listener):
                return Exit(Ending.STOPPED)
            stack.enter_context(self._removing(labels))
            proxy, egress = None, None
            if own_network:
                egress = operators_egress(self._client, self._isolation)
            elif command.hosts is not None:
                proxy = stack.enter_context(
                    start_proxy(self._client, self._proxy_image, allowlist, labels, with_login=bool(command.services))
                )
                egress = proxy.egress
            namespace = self._namespace
            if command.services:
                namespace = self._start(command.services, egress, labels, stack, listener)
            with engine.outages():
                container = self._create(command, wrapper, egress, namespace, labels)
            if proxy is None:
                return watch(container, wrapper, command.timeout, listener)
            return watch_with(proxy, container, wrapper, command.timeout, listener)

    @cached_property
    def _client(self) -> docker.DockerClient:
        return engine.connect()

    @cached_property
    def _info(self) -> dict[str, Any]:
        with engine.outages():
            return dict(self._client.info())

    def _labels(self, owner: str) -> dict[str, str]:
        return engine.owner_labels(self._home.scope, owner) | {"subsched.sandbox": f"subsched-{secrets.token_hex(12)}"}

    @contextmanager
    def _removing(self, labels: engine.Labels) -> Iterator[None]:
        sweeping = nullcontext() if _is_a_tasks(labels) else swept_after_a_kill(labels["subsched.sandbox"])
        with sweeping, engine.removing(self._client, labels):
            yield

    def _start(
        self,
        services: Mapping[str, Service],
        egress: Egress | None,
        labels: engine.Labels,
        stack: ExitStack,
        listener: Listener,
    ) -> Namespace:
        with engine.outages():
            namespace = hold_namespace(self._client, self._isolation, self._info, list(services), egress, labels)
            for name, service in services.items():
                namespace.start(name, service, stack, listener)
        return namespace

    def _take_turn(self, network: str, stack: ExitStack, listener: Listener) -> bool:
        """Wait for the lock on the user's own network, and return False if asked to stop first.

        Sandboxes use that network one at a time, because two on it could reach each other.
        """
        lock = FileLock(self._home.lock(f"network-{network}"))
        while not listener.should_stop():
            with suppress(Timeout):
                stack.enter_context(lock.acquire(timeout=0.5))
                return True
            listener.waiting()
        return False

    def _create(
        self,
        command: Command,
        wrapper: Wrapper,
        egress: Egress | None,
        namespace: Namespace | None,
        labels: engine.Labels,
    ) -> Container:
        """Create the command's container without starting it, and check that its restrictions are in force."""
        image = engine.inspect_image(self._client, self._image, "isolation.image")
        baked = attestation.image_environment(image)
        user, folders = engine.operator(self._info), folders_of(command, self._shared)
        mounts = [Mount(each.place, str(each.path), type="bind", read_only=each.read_only) for each in folders]
        uid, gid = user.split(":")
        tmpfs = f"exec,nosuid,nodev,size={self._isolation.tmpfs_size}"
        environment, unwanted = environment_of(command, baked, egress.env(command.services) if egress else {})
        container = engine.create(
            self._client,
            image["Id"],
            "isolation.image",
            name=labels["subsched.sandbox"],
            labels=dict(labels),
            entrypoint=wrapper.entrypoint,
            command=list(command.argv),
            # A bare name unsets what the image has.
            environment=[*unwanted, *(f"{name}={value}" for name, value in environment.items())],
            user=user,
            working_dir=WORKSPACE,
            mounts=mounts,
            tmpfs={"/tmp": f"{tmpfs},mode=1777", HOME: f"{tmpfs},mode=700,uid={uid},gid={gid}"},
            **(network.options if (network := namespace or egress) else {"network_mode": "none"}),
            **engine.limited(self._isolation, self._info),
        )
        attestation.check_container(container, user=user, mounts={mount["Target"] for mount in mounts})
        if namespace:
            attestation.check_joined(container, namespace.holder)
        else:
            attestation.check_network(self._client, container, egress)
        return container


def reap(home: Home, owner: str | None) -> None:
    """Remove the containers and networks that a killed run of one task, or of any, has left behind."""
    engine.remove(engine.connect(), engine.owner_labels(home.scope, owner) if owner else {"subsched.scope": home.scope})


def reap_strays(home: Home) -> None:
    """Remove the containers of a `doctor`, `login` or `isolation setup` that died with its sweeper, as in a reboot.

    Those commands claim no task, so only a container's age shows that it is abandoned.
    """
    client = engine.connect()
    with engine.outages():
        found = client.api.containers(all=True, filters={"label": f"subsched.scope={home.scope}"})
    for container in found:
        labels = container["Labels"]
        if not _is_a_tasks(labels) and time.time() - container["Created"] > STRAY_AGE.total_seconds():
            engine.remove(client, {"subsched.sandbox": labels["subsched.sandbox"]})


def _is_a_tasks(labels: engine.Labels) -> bool:
    return is_a_tasks(labels.get("subsched.owner", ""))
