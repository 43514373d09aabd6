"""Runs each command in a hardened pod of its own."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.verification import Service
from subsched_dagster.sandbox.allowlist import Allowlist
from subsched_dagster.sandbox.base import Command, Ending, Exit, Listener, Sandbox
from subsched_dagster.sandbox.interior import HOME, WORKSPACE, Shown, environment_of, folders_of
from subsched_dagster.sandbox.kubernetes import specs
from subsched_dagster.sandbox.kubernetes.api import Api
from subsched_dagster.sandbox.kubernetes.cluster import Cluster, Json
from subsched_dagster.sandbox.kubernetes.launch import clear, launch, seconds_of
from subsched_dagster.sandbox.kubernetes.pods import Pod, Stopped, removing
from subsched_dagster.sandbox.kubernetes.proof import prove_isolation
from subsched_dagster.sandbox.kubernetes.proxy import ProxyPod, proxy_spec
from subsched_dagster.sandbox.kubernetes.services import service_containers, wait_until_ready
from subsched_dagster.sandbox.wrapper import Wrapper

SPARE_SECONDS = 1800
"""More than a pod and its services may take to start."""


@dataclass(frozen=True)
class _Room:
    """A pod whose isolation has been proved, and whose services are ready."""

    pod: Pod
    proxy: ProxyPod | None
    folders: list[Shown]
    baked: Mapping[str, str]

    def run(self, command: Command, listener: Listener) -> Exit:
        through_proxy = self.proxy.squid.env(self.proxy.pod.address, command.services) if self.proxy else {}
        env, unwanted = environment_of(command, self.baked, through_proxy)
        unwanted += [name for name in self.baked if name.startswith("KUBERNETES_")]
        return launch(self.pod, self.proxy, command, env, unwanted, listener)


class PodSandbox:
    def __init__(self, isolation: Isolation, shared: Sequence[Path] = ()) -> None:
        """Every command may read those of the `shared` folders that exist, at their own paths."""
        self._isolation, self.shared = isolation, shared

    @contextmanager
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> Iterator[Sandbox]:
        with ExitStack() as stack:
            yield _Serving(self, services, stack) if services else self

    def run(self, command: Command, listener: Listener) -> Exit:
        Wrapper(command)  # refuses a bad credential before any pod is made
        try:
            with ExitStack() as stack:
                return self.open(command, command.services, stack, listener).run(command, listener)
        except Stopped:
            return Exit(Ending.STOPPED)

    def open(self, command: Command, services: Mapping[str, Service], stack: ExitStack, listener: Listener) -> _Room:
        """Make the pods for a command. They are removed with the stack."""
        api, name, hosts = self._api, f"subsched-{secrets.token_hex(8)}", command.hosts
        allowlist = Allowlist(hosts or (), self._isolation, installs=command.installs)
        labels = specs.owner_labels(api.cluster, command.owner) | {"subsched.sandbox": name}
        spec = self._spec(folders := folders_of(command, self.shared), services)
        # A killed `doctor` must not keep a node's memory. A pod that serves several commands has no known end.
        ends = (
            {} if services and not command.services else {"activeDeadlineSeconds": seconds_of(command) + SPARE_SECONDS}
        )
        afterwards = stack.enter_context(ExitStack())
        stack.enter_context(removing(api, labels))
        pod, proxy = Pod(api, "sealed" if hosts is None else "sandbox", name, labels, command.owner, spec | ends), None
        if hosts is not None:
            spec = proxy_spec(api.cluster, self._isolation) | ends
            beside = Pod(api, "proxy", f"{name}-proxy", labels, command.owner, spec)
            for each in (pod, beside):
                each.wait_until_running(listener)
            proxy = ProxyPod(beside, pod, allowlist, hosts, afterwards, with_login=bool(services))
            afterwards.callback(proxy.squid.report, listener.note)
            afterwards.callback(proxy.read_to_the_end)
        else:
            pod.wait_until_running(listener)
        baked = prove_isolation(pod, proxy, listener)
        wait_until_ready(pod, services, listener)
        return _Room(pod, proxy, folders, baked)

    @cached_property
    def _api(self) -> Api:
        return Api(Cluster.here())

    def _spec(self, folders: Sequence[Shown], services: Mapping[str, Service]) -> Json:
        isolation, cluster = self._isolation, self._api.cluster
        assert isolation.image
        mounts = [{"name": "tmp", "mountPath": "/tmp"}, {"name": "home", "mountPath": HOME}]
        mounts += [cluster.mount(each.path, each.place, read_only=each.read_only) for each in folders]
        own = specs.idle_container("sandbox", isolation.image, specs.limits(isolation.cpus, isolation.memory), mounts)
        containers = [own | {"workingDir": WORKSPACE}, *service_containers(services, isolation)]
        volumes = [*(specs.scratch(name, isolation.tmpfs_size) for name in ("tmp", "home")), specs.shared(cluster)]
        return specs.pod_spec(cluster, containers, volumes, isolation.kubernetes) | {
            "dnsPolicy": "None",  # a look-up could carry data out
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
            "hostAliases": [{"ip": "127.0.0.1", "hostnames": [*dict.fromkeys(map(_alias, services))]}]
            if services
            else [],
        }


def _alias(service: str) -> str:
    return service.lower().replace("_", "-")


class _Serving:
    """Runs commands one after another in one pod, since a pod's containers cannot be replaced beside its services."""

    def __init__(self, sandbox: PodSandbox, services: Mapping[str, Service], stack: ExitStack) -> None:
        self._sandbox, self._services, self._stack = sandbox, services, stack
        self._room: _Room | None = None

    def serving(
        self, services: Mapping[str, Service], owner: str, listener: Listener
    ) -> AbstractContextManager[Sandbox]:
        return self._sandbox.serving(services, owner, listener)

    def run(self, command: Command, listener: Listener) -> Exit:
        assert command.hosts is None
        try:
            if not self._room or self._room.folders != folders_of(command, self._sandbox.shared):
                self._stack.close()
                self._room = self._sandbox.open(command, self._services, self._stack, listener)
        except Stopped:
            return Exit(Ending.STOPPED)
        ended = self._room.run(command, listener)
        if not clear(self._room.pod, HOME):
            self._room = None
            self._stack.close()
        return ended
