"""Runs each command in a hardened container of its own."""

import queue
import re
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import docker
from docker.models.containers import Container
from docker.types import Mount
from filelock import FileLock, Timeout

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.attachment import STDERR, STDOUT, Attachment
from subsched_dagster.sandbox.base import Command, Deliveries, Ending, Exit, Listener, supervise
from subsched_dagster.sandbox.cache import CACHE, cache_environment
from subsched_dagster.sandbox.egress import Egress, operators_egress
from subsched_dagster.sandbox.proxy import Proxy, start_proxy
from subsched_dagster.sandbox.wrapper import Output, Wrapper

WORKSPACE = "/workspace"
HOME = "/home/sandbox"
QUEUED_FRAMES = 64
STRAY_SECONDS = 2 * 3600
# An image's own variables set up its toolchain, but these could give an agent an API key or another server.
_STEERS_AN_AGENT = re.compile("|".join(each.variables for each in BUILT_IN.values()))


class ContainerSandbox:
    def __init__(self, isolation: Isolation, home: Home) -> None:
        if isolation.image is None or isolation.proxy_image is None:
            raise ValueError("a container sandbox needs the settings of backend: container")
        self._isolation, self._home = isolation, home
        self._image, self._proxy_image = isolation.image, isolation.proxy_image

    def run(self, command: Command, listener: Listener) -> Exit:
        wrapper, allowlist = Wrapper(command), Allowlist(command.hosts or ())
        name = f"subsched-{secrets.token_hex(12)}"
        labels = engine.owner_labels(self._home.scope, command.owner) | {"subsched.sandbox": name}
        attestation.check_engine(self._info)
        own_network = self._isolation.network if command.hosts is not None else None
        with ExitStack() as stack:
            if own_network and not self._take_turn(own_network, stack, listener):
                return Exit(Ending.STOPPED)
            stack.enter_context(engine.removing(self._client, labels))
            proxy, egress = None, None
            if own_network:
                egress = operators_egress(self._client, self._isolation)
            elif command.hosts is not None:
                proxy = stack.enter_context(start_proxy(self._client, self._proxy_image, allowlist, name, labels))
                egress = proxy.egress
            with engine.outages():
                container = self._create(command, wrapper, egress, name, labels)
            if proxy is None:
                return _watch(container, wrapper, command.timeout, listener)
            return _watch_with(proxy, container, wrapper, command.timeout, listener)

    @cached_property
    def _client(self) -> docker.DockerClient:
        return engine.connect()

    @cached_property
    def _info(self) -> dict[str, Any]:
        with engine.outages():
            return dict(self._client.info())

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
        self, command: Command, wrapper: Wrapper, egress: Egress | None, name: str, labels: dict[str, str]
    ) -> Container:
        """Create the command's container without starting it, and check that its restrictions are in force."""
        image = engine.inspect_image(self._client, self._image, "isolation.image")
        baked = attestation.image_environment(image)
        user, mounts = engine.operator(self._info), _mounts(command)
        uid, gid = user.split(":")
        tmpfs = f"exec,nosuid,nodev,size={self._isolation.tmpfs_size}"
        environment = {"HOME": HOME, "USER": "sandbox", "LOGNAME": "sandbox"}  # the uid may have no passwd entry
        environment |= (
            cache_environment(CACHE, baked.get("PATH", "/usr/local/bin:/usr/bin:/bin")) if command.cache else {}
        )
        environment |= {**command.env, **(egress.env if egress else {})}
        unwanted = [name for name in baked if _STEERS_AN_AGENT.match(name) and name not in environment]
        container = engine.create(
            self._client,
            image["Id"],
            "isolation.image",
            name=name,
            labels=labels,
            entrypoint=wrapper.entrypoint,
            command=list(command.argv),
            # A bare name unsets what the image has.
            environment=[*unwanted, *(f"{name}={value}" for name, value in environment.items())],
            user=user,
            working_dir=WORKSPACE,
            mounts=mounts,
            tmpfs={"/tmp": f"{tmpfs},mode=1777", HOME: f"{tmpfs},mode=700,uid={uid},gid={gid}"},
            **(egress.options if egress else {"network_mode": "none"}),
            **engine.limited(self._isolation, self._info),
        )
        attestation.check_container(container, user=user, mounts={mount["Target"] for mount in mounts})
        attestation.check_network(self._client, container, egress)
        return container


def reap(home: Home, owner: str) -> None:
    """Remove the containers and networks that a task's killed run worker left behind.

    This reads no settings, because they may have become invalid.
    """
    engine.remove(engine.connect(), engine.owner_labels(home.scope, owner))


def reap_strays(home: Home) -> None:
    """Remove the containers that a killed `doctor`, `login` or `isolation setup` left behind.

    Those commands claim no task, so only a container's age shows that it is abandoned.
    """
    client = engine.connect()
    with engine.outages():
        found = client.api.containers(all=True, filters={"label": f"subsched.scope={home.scope}"})
    for container in found:
        labels = container["Labels"]
        if "/-" in labels.get("subsched.owner", "") and time.time() - container["Created"] > STRAY_SECONDS:
            engine.remove(client, {"subsched.sandbox": labels["subsched.sandbox"]})


def _mounts(command: Command) -> list[Mount]:
    workspace = command.workspace.resolve(strict=True)
    mounts = [Mount(WORKSPACE, str(workspace), type="bind", read_only=command.read_only)]
    for folder in command.writable:
        # The engine would follow a link that an earlier sandbox left here, to anywhere on the host.
        if (source := workspace / folder).resolve() != source or not source.is_dir():
            raise SubschedError(f"{source} is not a plain folder, so it cannot be mounted")
        mounts.append(Mount(f"{WORKSPACE}/{folder}", str(source), type="bind"))
    if command.cache:
        mounts.append(Mount(CACHE, str(command.cache.resolve(strict=True)), type="bind"))
    return mounts


def _watch_with(proxy: Proxy, container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    """Run a container as `_watch` does, and also report the hosts that its proxy refuses."""

    def should_stop() -> bool:
        # `supervise` asks this several times a second, on the thread that must make the listener's calls.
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
    """Start a container, send its output to the listener, and return how its command ended."""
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
    """Queue the container's output for the listener, until both streams have ended."""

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
