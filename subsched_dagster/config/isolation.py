"""The `isolation` section of `subsched.yaml`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, create_model, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import AbsolutePath, HostName, Positive, Section, matching
from subsched_dagster.config.network import PrivateHost, Registry, UpstreamProxy, host_and_port
from subsched_dagster.config.providers import BUILT_IN

PinnedImage = Annotated[
    str, matching(r"([^\s@]+@)?sha256:[0-9a-f]{64}", "an image pinned as name@sha256:DIGEST, or its id, sha256:ID")
]
Size = Annotated[
    str,
    AfterValidator(lambda size: re.sub(r" *(?:([kmg])(?:i?b)?|b)$", r"\1", size.lower())),
    # A small bare number is a forgotten unit, not bytes.
    matching(r"[1-9]\d*[kmg]|[1-9]\d{6,}", "a size, such as 512m or 8g"),
]
Toolchain = Literal["python", "node", "go", "rust"]
NetworkName = Annotated[str, matching(r"[A-Za-z0-9][\w.-]{0,127}", "a Docker network's name")]
ProxyUrl = Annotated[str, matching(r"http://[A-Za-z0-9][\w.-]*:\d{1,5}/?", "http://CONTAINER:PORT")]
_FOR_THE_PROXY = ("allow_hosts", "private_hosts", "registries", "upstream_proxy")
DOCKER_ONLY = ("network", "proxy_url", "run_worker", "pids_limit")
_FOR_SETUP = {*_FOR_THE_PROXY, "toolchain", "dockerfile"}


class _Folders(Section):
    model_config = ConfigDict(extra="allow")  # a command agent's, by its name
    __pydantic_extra__: dict[str, AbsolutePath | None]

    def of(self, agent: str) -> Path | None:
        folder: Path | None = dict(self).get(agent)
        return folder


_FOLDER_KEYS: dict[str, Any] = {
    name: (AbsolutePath | None, Field(None, description=provider.auth_folder)) for name, provider in BUILT_IN.items()
}
if TYPE_CHECKING:  # a type checker cannot follow a class whose keys come from a table
    AuthFolders = _Folders
else:
    AuthFolders = create_model("AuthFolders", __base__=_Folders, **_FOLDER_KEYS)


def in_bytes(size: str) -> int:
    return int(size.rstrip("kmg")) << {"k": 10, "m": 20, "g": 30}.get(size[-1], 0)


class Toleration(Section):
    """A taint that a sandbox's pod tolerates, as Kubernetes writes it."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    tolerationSeconds: int | None = None


class Placement(Section):
    """Where and how a sandbox's pods run. The keys are those of a pod's spec."""

    runtimeClassName: str | None = None
    """Their runtime, such as gVisor's or Kata's."""
    nodeSelector: dict[str, str] = Field(default_factory=dict)
    """The labels that their nodes must have."""
    tolerations: tuple[Toleration, ...] = ()
    """The taints that they tolerate."""


class Isolation(Section):
    backend: Literal["disabled", "host", "container", "kubernetes"] = "disabled"
    """Where commands run. `disabled` runs nothing."""
    image: PinnedImage | None = None
    """The sandbox image."""
    proxy_image: PinnedImage | None = None
    """The Squid image."""
    toolchain: Toolchain | None = None
    """What `isolation setup` builds the sandbox on; by default what it detects."""
    dockerfile: Path | None = None
    """Your own Debian-based Dockerfile to build it on instead, relative to the repository."""
    allow_hosts: tuple[HostName, ...] = ()
    """What agents and `verification.setup` may reach on port 443, besides an agent's own provider."""
    private_hosts: tuple[PrivateHost, ...] = ()
    """They may also reach these, though they have a private address, over HTTPS or HTTP."""
    registries: tuple[Registry, ...] = ()
    """The registries that need a password, from which `verification.setup` may download."""
    upstream_proxy: UpstreamProxy | None = None
    """The proxy through which your network reaches all but `private_hosts`."""
    network: NetworkName | None = None
    """An internal network of your own, used by one sandbox at a time."""
    proxy_url: ProxyUrl | None = None
    """Your own proxy, which must be that network's only member."""
    run_worker: Literal["container", "host"] | None = None
    """Where a pass's own code runs; by default in a container, except on Docker Desktop or a remote engine."""
    auth: AuthFolders = AuthFolders()
    """The dedicated folder of each provider's login, and of each command agent's secrets."""
    cpus: Annotated[float, Field(ge=0.01, allow_inf_nan=False)] = 4
    """Cores a sandbox may use, capped at what the engine has."""
    memory: Size = "8g"
    """Memory a sandbox may use."""
    pids_limit: Positive = 512
    """Processes a sandbox may have."""
    tmpfs_size: Size = "1g"
    """Size of a sandbox's HOME, and of its /tmp."""
    kubernetes: Placement = Placement()
    """For `backend: kubernetes`."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        given = self.model_fields_set
        if not self.contained:
            # What `init` writes waits here for `isolation setup`.
            allowed = {"backend"} | (_FOR_SETUP if self.backend == "disabled" else set())
            if unused := sorted(given - allowed):
                cure = "leave that out until `subsched isolation setup` has set a backend with containers"
                raise ValueError(f"{', '.join(unused)} would be ignored; {cure}")
        elif missing := [key for key in ("image", "proxy_image") if key not in given]:
            raise ValueError(
                f"backend: {self.backend} also needs {' and '.join(missing)}; run `subsched isolation setup`"
            )
        if self.backend == "container" and "kubernetes" in given:
            raise Misfit(["kubernetes"], "would be ignored; set backend: kubernetes, or remove it")
        if self.backend == "kubernetes":
            self._check_for_a_cluster()
        if bool(self.network) != bool(self.proxy_url):
            raise ValueError("network and proxy_url go together; remove both to let subsched make them")
        if self.network and (idle := [key for key in _FOR_THE_PROXY if getattr(self, key)]):
            raise Misfit(idle[:1], "would be ignored, because your own proxy decides; allow the hosts there")
        private = {host_and_port(host) for host in self.private_hosts}
        for place, each in enumerate(self.registries):
            if each.url.startswith("http:") and (each.host, each.port) not in private:
                message = f"its password would travel unencrypted; use https, or add {each.host}:{each.port} to"
                raise Misfit(["registries", place, "url"], f"{message} private_hosts")
        if self.toolchain and self.dockerfile:
            raise Misfit(["toolchain"], "would be ignored, because dockerfile is set; keep one of them")
        return self

    def _check_for_a_cluster(self) -> None:
        for key in (key for key in DOCKER_ONLY if key in self.model_fields_set):
            cure = "set the kubelet's podPidsLimit instead" if key == "pids_limit" else "remove it"
            raise Misfit([key], f"would be ignored on Kubernetes; {cure}")
        for key in (key for key in ("image", "proxy_image") if "@" not in (getattr(self, key) or "")):
            raise Misfit([key], "a node cannot pull an id; run `subsched isolation setup --push-to REGISTRY`")

    @property
    def contained(self) -> bool:
        """Whether commands run in containers or pods, which outlive a killed worker."""
        return self.backend in ("container", "kubernetes")

    @property
    def password_files(self) -> list[Path]:
        logins: list[Registry | UpstreamProxy | None] = [*self.registries, self.upstream_proxy]
        return [each.password_file for each in logins if each and each.password_file]
