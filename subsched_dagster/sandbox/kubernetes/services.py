"""Runs the servers that tests need as more containers of a sandbox's pod, so that they are on its localhost."""

import shlex
import time
from collections.abc import Mapping

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.verification import Service
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.base import Listener
from subsched_dagster.sandbox.kubernetes import specs, status
from subsched_dagster.sandbox.kubernetes.cluster import Json
from subsched_dagster.sandbox.kubernetes.pods import Pod, Stopped
from subsched_dagster.sandbox.kubernetes.streams import ask
from subsched_dagster.sandbox.listening import LIST_SOCKETS, SERVICES, START_SECONDS, ports_in
from subsched_dagster.text import one_line, tail

USER = 999
"""The user of the official database images. With the group 0, most images that take any user work too."""


def service_containers(services: Mapping[str, Service], isolation: Isolation) -> list[Json]:
    def container(number: int, service: Service) -> Json:
        resources = specs.limits(isolation.cpus, isolation.memory, share=0.125)
        found = specs.container(
            f"service-{number}",
            service.image,
            resources,
            (),
            runAsUser=USER,
            runAsGroup=0,
            readOnlyRootFilesystem=False,
        )
        # Kubernetes would expand `$(NAME)`, and halve `$$`.
        env = [{"name": name, "value": value.replace("$", "$$")} for name, value in service.env.items()]
        arguments = [word.replace("$", "$$") for word in shlex.split(service.command or "")]
        return found | {"env": env, "args": arguments, "terminationMessagePolicy": "FallbackToLogsOnError"}

    return [container(number, service) for number, service in enumerate(services.values())]


def wait_until_ready(pod: Pod, services: Mapping[str, Service], listener: Listener) -> None:
    """Wait until there is a port for each service, and each one's `ready` command succeeds."""
    started = time.monotonic()
    for number, (name, service) in enumerate(services.items()):
        if trouble := _wait(pod, f"service-{number}", service, len(services), listener):
            raise Outage(SERVICES, f"verification.services.{name} ({service.image}) {trouble}")
        listener.note(f"Started {name} ({service.image}) in {time.monotonic() - started:.1f} s")


def _wait(pod: Pod, container: str, service: Service, ports: int, listener: Listener) -> str | None:
    deadline = time.monotonic() + START_SECONDS
    while not listener.should_stop():
        listener.waiting()
        if ended := status.ending(pod.look(), container):
            said = one_line(tail(ended.get("message", ""), 600), 600) or "nothing"
            return f"exited with {ended['exitCode']} while it started, as user {USER}. It printed: {said}"
        others_ended = sum("terminated" in each["state"] for each in status.containers(pod.seen).values())
        if listens := len(ports_in(ask(pod, "sandbox", LIST_SOCKETS)[1].encode())) >= ports - others_ended:
            code = ask(pod, container, shlex.split(service.ready))[0] if service.ready else 0
            if code == 0:
                return None
            if code in (126, 127):
                return f"cannot run its `ready` command, {service.ready}"
        if time.monotonic() > deadline:
            return f"{f'failed `{service.ready}`' if listens else 'listened on no port'} for {START_SECONDS} s"
        time.sleep(0.3)
    raise Stopped
