"""Chooses the engine to use. The client, the `docker` program and a run worker's socket all follow this choice."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from docker.tls import TLSConfig
from docker.utils import kwargs_from_env
from pydantic import AliasPath, BaseModel, Field, ValidationError

from subsched_dagster.errors import Outage

DEFAULT_SOCKET = Path("/var/run/docker.sock")
_ROOTLESS_SOCKETS = ("docker.sock", "podman/podman.sock")


@dataclass(frozen=True)
class Address:
    url: str
    tls: TLSConfig | None = None
    context: str | None = None
    """The Docker context that named it, if one did."""

    @property
    def socket(self) -> Path | None:
        """The engine's socket, or none if the engine is reached over a network."""
        return Path(self.url.removeprefix("unix://")) if self.url.startswith("unix://") else None


class _Config(BaseModel):
    context: str | None = Field(default=None, validation_alias="currentContext")


class _Context(BaseModel):
    url: str = Field(validation_alias=AliasPath("Endpoints", "docker", "Host"))
    unverified: bool = Field(default=False, validation_alias=AliasPath("Endpoints", "docker", "SkipTLSVerify"))


def choose(default: Path = DEFAULT_SOCKET) -> Address:
    """Choose as the `docker` program does. Where that leads to no socket, take a rootless engine's."""
    if url := os.environ.get("DOCKER_HOST"):
        return Address(url, kwargs_from_env().get("tls"))
    folder = settings_folder()
    name = os.environ.get("DOCKER_CONTEXT") or _current_context(folder / "config.json")
    if name and name != "default":
        return _of_context(folder / "contexts", name)
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    sockets = [default, *(Path(runtime, each) for each in _ROOTLESS_SOCKETS if runtime)]
    return Address(f"unix://{next(filter(os.path.exists, sockets), default)}")


def settings_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def _current_context(config: Path) -> str | None:
    try:
        return _Config.model_validate_json(config.read_text("utf-8-sig").strip() or "{}").context
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # as for a service whose HOME is another user's
        return None
    except (OSError, ValueError) as error:
        raise _unreadable(config) from error


def _of_context(contexts: Path, name: str) -> Address:
    # The SDK's own reader takes the default engine in place of a context that it cannot find.
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    file, keys = contexts / "meta" / digest / "meta.json", contexts / "tls" / digest / "docker"
    try:
        context = _Context.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        cure = "Change or unset DOCKER_CONTEXT" if os.environ.get("DOCKER_CONTEXT") else "Run `docker context use NAME`"
        reason = f"There is no Docker context named {name}. {cure}; `docker context ls` lists them."
        raise Outage("docker", reason, lasting=True) from None
    except (OSError, ValidationError) as error:
        raise _unreadable(file) from error
    authority, certificate = keys / "ca.pem", keys / "cert.pem"
    tls = TLSConfig(
        client_cert=(str(certificate), str(keys / "key.pem")) if certificate.exists() else None,
        ca_cert=str(authority) if authority.exists() else None,
        verify=not context.unverified,
    )
    return Address(context.url, tls if context.url.startswith("tcp://") and keys.is_dir() else None, name)


def _unreadable(file: Path) -> Outage:
    return Outage("docker", f"Docker's settings in {file} cannot be read. Mend it, or set DOCKER_HOST.", lasting=True)
