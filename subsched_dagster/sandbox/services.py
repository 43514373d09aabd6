"""Runs the servers that tests need, in a network namespace that a sandbox then joins.

An idle container holds that namespace, so that it outlasts each of a gate's commands.
"""

import re
import shlex
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import docker
from docker.errors import APIError
from docker.models.containers import Container
from docker.types import Mount

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.verification import Service
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.attachment import Attachment
from subsched_dagster.sandbox.base import Listener
from subsched_dagster.sandbox.egress import Egress
from subsched_dagster.sandbox.listening import LIST_SOCKETS, SERVICES, START_SECONDS, ports_in
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.text import one_line, tail

NOBODY = "65534:65534"  # nearly every image has it in its passwd file, which PostgreSQL needs
TO_CHANGE_USER = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID")
"""What an image needs to prepare its folders as root, and then become its own user."""


@dataclass(frozen=True)
class Namespace:
    """Where one gate's or one call's services run. The caller removes its containers, by their labels."""

    client: docker.DockerClient
    isolation: Isolation
    info: Mapping[str, Any]
    holder: Container
    labels: engine.Labels

    @property
    def options(self) -> dict[str, Any]:
        """Return the Docker options that put a container in it."""
        return {"network_mode": f"container:{self.holder.id}"}

    def start(self, name: str, service: Service, stack: ExitStack, listener: Listener) -> None:
        """Start a service as restricted as its image allows, and wait until it is ready or the listener says stop."""
        started, setting = time.monotonic(), f"verification.services.{name}"
        image = engine.inspect_image(self.client, service.image, setting)
        for is_strict in (True, False):
            before, output = self._ports(), Tail(2000)
            container = self._create(name, service, image, is_strict=is_strict)
            attachment = stack.enter_context(Attachment(container))
            container.start()
            reader = attachment.in_background(partial(_read, attachment, output))
            if not (trouble := self._wait(container, service, before, listener)):
                how = "" if is_strict else ", with a writable root and the image's own user, as it needs those"
                listener.note(f"Started {name} ({service.image}) in {time.monotonic() - started:.1f} s{how}")
                return
            if container.status == "running":
                break
            reader.join(5)
            container.remove(force=True, v=True)
        said = one_line(tail(str(output), 600), 600) or "nothing"
        raise Outage(SERVICES, f"{setting} ({service.image}) {trouble}. It printed: {said}")

    def _create(self, name: str, service: Service, image: Mapping[str, Any], *, is_strict: bool) -> Container:
        own_user, volumes = image["Config"].get("User") or "", set(image["Config"].get("Volumes") or ())
        options, user = engine.limited(self.isolation, self.info), own_user
        if is_strict:
            user = NOBODY if re.match(r"(root|0|)(:|$)", own_user) else own_user
            # PostgreSQL wants to own its folder. Another user's number is not known, but the image's folder is theirs.
            owned = {path: "mode=700,uid=65534,gid=65534" for path in volumes if user == NOBODY}
            scratch = {"/tmp": "mode=1777", **owned}
            options["tmpfs"] = {path: f"exec,nosuid,nodev,{more}" for path, more in scratch.items()}
            # Unlike a tmpfs, a volume starts with the image's folders for sockets.
            options["mounts"] = [Mount("/run", None)] if "/run" not in volumes else []
        else:
            options |= {"read_only": False, "cap_add": list(TO_CHANGE_USER)}
        container = engine.create(
            self.client,
            image["Id"],
            f"verification.services.{name}",
            name=f"{self.holder.name}-{name}",
            labels=dict(self.labels),
            command=shlex.split(service.command) if service.command else None,
            environment=dict(service.env),
            user=user,
            **self.options,
            **options,
        )
        allowed = None if is_strict else TO_CHANGE_USER
        attestation.check_container(container, user=user, mounts={*volumes, "/run", "/tmp"}, eased_with=allowed)
        attestation.check_joined(container, self.holder)
        return container

    def _wait(self, container: Container, service: Service, before: set[bytes], listener: Listener) -> str | None:
        """Wait until a service is ready, and else say what it did. A new port must listen too.

        That is because PostgreSQL's image first runs a server that passes for ready, but only on a local socket.
        """
        deadline, listens, asking = time.monotonic() + START_SECONDS, False, None
        while not listener.should_stop():
            listener.waiting()
            container.reload()
            if container.status != "running":
                return f"exited with {container.attrs['State']['ExitCode']} while it started"
            if time.monotonic() > deadline:
                return f"{f'failed `{service.ready}`' if listens else 'listened on no port'} for {START_SECONDS} s"
            if listens := listens or bool(self._ports() - before):
                if not service.ready:
                    break
                try:
                    asking = asking or self._ask(container, service.ready)
                    code = self.client.api.exec_inspect(asking)["ExitCode"]
                except APIError:  # there is no such program, or the service has just exited
                    container.reload()
                    code = 127 if container.status == "running" else 1
                if code == 0:
                    break
                if code in (126, 127):
                    return f"cannot run its `ready` command, {service.ready}"
                asking = asking if code is None else None
            time.sleep(0.1)
        return None

    def _ask(self, container: Container, command: str) -> str:
        """Start a command in a container without waiting for it, as it may hang."""
        started = self.client.api.exec_create(container.id, shlex.split(command), stdout=False, stderr=False)["Id"]
        self.client.api.exec_start(started, detach=True)
        return str(started)

    def _ports(self) -> set[bytes]:
        return ports_in(cast(bytes, self.holder.exec_run(LIST_SOCKETS).output))


def hold_namespace(
    client: docker.DockerClient,
    isolation: Isolation,
    info: Mapping[str, Any],
    names: list[str],
    egress: Egress | None,
    labels: engine.Labels,
) -> Namespace:
    """Start the container that holds the namespace, in which each of these names is localhost."""
    assert isolation.image
    holder = engine.create(
        client,
        isolation.image,
        "isolation.image",
        name=f"{labels['subsched.sandbox']}-services",
        labels=dict(labels),
        entrypoint=["sleep", "infinity"],
        user=NOBODY,
        extra_hosts=dict.fromkeys(names, "127.0.0.1"),
        **(egress.options if egress else {"network_mode": "none"}),
        **engine.hardening(cpus=1, memory="64m", pids=32),
    )
    attestation.check_container(holder, user=NOBODY, mounts=set())
    attestation.check_network(client, holder, egress)
    holder.start()
    return Namespace(client, isolation, info, holder, labels)


def _read(attachment: Attachment, output: Tail) -> None:
    for _, data in attachment.frames():
        output.feed(data)
