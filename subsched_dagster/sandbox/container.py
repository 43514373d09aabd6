"""Runs each command in a hardened container of its own."""

import queue
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial

import docker
from docker.models.containers import Container
from docker.types import Mount

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.attachment import STDERR, STDOUT, Attachment
from subsched_dagster.sandbox.base import Command, Deliveries, Ending, Exit, Listener, supervise
from subsched_dagster.sandbox.ownership import User, user_for
from subsched_dagster.sandbox.proxy import Proxy, start_proxy
from subsched_dagster.sandbox.wrapper import Output, Wrapper

WORKSPACE = "/workspace"
HOME = "/home/sandbox"
QUEUED_FRAMES = 64


class ContainerSandbox:
    def __init__(self, isolation: Isolation, scope: str) -> None:
        """`scope` identifies the subsched home, so that two homes on one engine leave each other alone."""
        if isolation.image is None or isolation.proxy_image is None:
            raise ValueError("a container sandbox needs the settings of backend: container")
        self._isolation, self._scope = isolation, scope
        self._image, self._proxy_image = isolation.image, isolation.proxy_image

    def run(self, command: Command, listener: Listener) -> Exit:
        wrapper, allowlist = Wrapper(command), Allowlist(command.hosts)
        user = user_for(command.workspace.resolve(strict=True))
        name = f"subsched-{secrets.token_hex(12)}"
        labels = self._labels(command.owner) | {"subsched.sandbox": name}
        with engine.removing(self._client, labels), ExitStack() as stack:
            proxy = None
            if command.hosts:
                proxy = stack.enter_context(start_proxy(self._client, self._proxy_image, allowlist, name, labels))
            with engine.outages():
                container = self._create(command, wrapper, user, proxy, name, labels)
            if proxy is None:
                return _watch(container, wrapper, command.timeout, listener)
            return _watch_with(proxy, container, wrapper, command.timeout, listener)

    def reap(self, owner: str) -> None:
        engine.remove(self._client, self._labels(owner))

    @cached_property
    def _client(self) -> docker.DockerClient:
        with engine.outages():
            return docker.from_env()

    @cached_property
    def _cpus(self) -> float:
        # The engine refuses a limit above its own count.
        return min(self._isolation.cpus, float(self._client.info()["NCPU"]))

    def _labels(self, owner: str) -> dict[str, str]:
        return {"subsched.scope": self._scope, "subsched.owner": owner}

    def _create(
        self, command: Command, wrapper: Wrapper, user: User, proxy: Proxy | None, name: str, labels: dict[str, str]
    ) -> Container:
        tmpfs = f"exec,nosuid,nodev,size={self._isolation.tmpfs_size}"
        # The uid may have no passwd entry to give these.
        identity = {"HOME": HOME, "USER": "sandbox", "LOGNAME": "sandbox"}
        return engine.create(
            self._client,
            self._image,
            "isolation.image",
            name=name,
            labels=labels,
            entrypoint=wrapper.entrypoint,
            command=list(command.argv),
            environment={**identity, **command.env, **(proxy.env if proxy else {})},
            user=str(user),
            working_dir=WORKSPACE,
            mounts=[Mount(WORKSPACE, str(command.workspace.resolve()), type="bind", read_only=command.read_only)],
            tmpfs={"/tmp": f"{tmpfs},mode=1777", HOME: f"{tmpfs},mode=700,uid={user.uid},gid={user.gid}"},
            **(proxy.network_options if proxy else {"network_mode": "none"}),
            **engine.hardening(cpus=self._cpus, memory=self._isolation.memory, pids=self._isolation.pids_limit),
        )


def _watch_with(proxy: Proxy, container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    def should_stop() -> bool:
        # `supervise` asks this several times a second, on the thread where notes are due.
        proxy.report(listener.note)
        return listener.should_stop()

    with engine.outages():
        proxy.wait_until_listening()
    result = _watch(container, wrapper, timeout, replace(listener, should_stop=should_stop))
    cut_off = not proxy.alive
    with engine.outages():
        proxy.stop()
    proxy.report(listener.note)
    if cut_off and not result.ok and result.ending is not Ending.STOPPED:
        raise Outage("docker", "The proxy ended while the command needed it. Check that Docker has enough memory.")
    return result


def _watch(container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    deliveries: Deliveries = queue.Queue(QUEUED_FRAMES)
    outputs = {STDOUT: Output(wrapper.mark), STDERR: Output(wrapper.mark)}
    with engine.outages():
        attachment = Attachment(container)
    with attachment:
        with engine.outages():
            container.start()
        attachment.in_background(lambda: attachment.send(wrapper.stdin))
        attachment.in_background(lambda: _relay(attachment, outputs, listener, deliveries))
        ending = supervise(deliveries, timeout, listener)
    if ending is not Ending.EXITED:
        while not deliveries.empty() and (deliver := deliveries.get()):
            deliver()
        return Exit(ending)
    code = outputs[STDOUT].code
    if code is None:  # the script itself was killed, or the engine is gone
        with engine.outages():
            code = container.wait(timeout=engine.REMOVAL_SECONDS)["StatusCode"]
    return Exit(ending, code)


def _relay(attachment: Attachment, outputs: dict[int, Output], listener: Listener, deliveries: Deliveries) -> None:
    def put(delivery: Callable[[], None] | None) -> None:
        # Waiting here is what slows a command that prints faster than the listener reads.
        while not attachment.closed:
            with suppress(queue.Full):
                return deliveries.put(delivery, timeout=0.1)
        return None

    def send(stream: int, data: bytes) -> None:
        if data:
            put(partial(listener.stdout if stream == STDOUT else listener.stderr, data))

    try:
        for stream, data in attachment.frames():
            if stream in outputs:
                send(stream, outputs[stream].feed(data))
            if all(output.code is not None for output in outputs.values()):
                break
        for stream, output in outputs.items():
            send(stream, output.rest())
    finally:
        put(None)
