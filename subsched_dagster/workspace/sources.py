"""Says where a repository's submodules and Git LFS files come from, and which of those places get the token."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urljoin

from subsched_dagster.errors import Outage, SubschedError, is_disk_full
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git

_HOST = r"(?:[^@/\\]+@)?(?P<host>[A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:]+\])"
_WEB = re.compile(rf"(?P<scheme>https?)://{_HOST}(?P<port>:\d+)?/(?P<path>[^\s\\?#]*)", re.IGNORECASE)
_SSH = re.compile(rf"(?:ssh|git|git\+ssh|ssh\+git)://{_HOST}(?::\d*)?/(?P<path>[^\s\\?#]+)", re.IGNORECASE)
_SCP = re.compile(rf"{_HOST}:(?!//|:)/?(?P<path>[^\s\\?#]+)")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PASSING = re.compile(
    r"(?:HTTP|error:) (?:5\d\d|429)|(?:server|fatal) error|rate limit|could not resolve|failed to connect"
    r"|couldn't connect|dial tcp|connection re|timed out|timeout|too slow|\bEOF\b|RPC failed|empty reply",
    re.IGNORECASE,
)


class Missing(SubschedError):
    """A submodule's commit, or the content of a Git LFS file, cannot be had. Waiting does not mend that."""


def may_pass(said: str) -> bool:
    """Return whether a transfer failed for a reason that ends by itself."""
    return bool(_PASSING.search(said)) or is_disk_full(said)


def failure(what: str, said: str) -> Outage | Missing:
    message = f"{what}: {one_line(said, 400)}"
    return Outage("repository", message) if may_pass(said) else Missing(message)


@dataclass(frozen=True)
class Login:
    """The token, and the one server that may have it."""

    site: str
    """The forge's address, to which `/owner/name` is added."""
    header: str = field(repr=False)


@dataclass(frozen=True)
class Source:
    address: str | None
    """An HTTP address or an absolute path. None if the one that was written may not be used."""
    login: Login | None = None
    reads_paths: bool = False
    """Whether the submodules that it names may be folders of this machine. A server's may not."""
    git_dirs: tuple[Path, ...] = ()
    """Where the operator's checkout may have it already."""
    work_tree: Path | None = None

    @classmethod
    def of_checkout(cls, root: Path, git_dir: Path) -> Self:
        """Return the operator's checkout. As in git, relative addresses start at its `origin`, if it has one."""
        origin = Git(git_dir).attempt("config", "--file", git_dir / "config", "remote.origin.url").stdout.strip()
        address = cls(str(root), reads_paths=True).resolve(origin) if origin else None
        return cls(address or str(root), None, True, (git_dir,), root)

    @property
    def is_remote(self) -> bool:
        return bool(self.address and _WEB.fullmatch(self.address))

    def submodule(self, name: str, path: str, written: str) -> "Source":
        address, folder = self.resolve(written), self.work_tree / path if self.work_tree else None
        copies = [each / "modules" / name for each in self.git_dirs] + ([folder / ".git"] if folder else [])
        is_path = bool(address and os.path.isabs(address))
        return Source(address, self.login, is_path, tuple(filter(os.path.exists, copies)), folder)

    def resolve(self, written: str) -> str | None:
        """Return the address to use for one that the repository names. There is no SSH key, so ssh becomes HTTPS."""
        if written.startswith(("./", "../")) and not self.address:
            return None
        if written.startswith(("./", "../")) and self.is_remote:
            written = urljoin(f"{self.address}/", written)
        if web := _WEB.fullmatch(written):
            return f"{_server(web)}/{web['path']}".rstrip("/")
        if ssh := _SSH.fullmatch(written) or _SCP.fullmatch(written):
            forge = _WEB.fullmatch(f"{self.login.site}/") if self.login else None
            is_forges = self.login and forge and forge["host"].lower() == ssh["host"].lower()
            site = self.login.site if self.login and is_forges else f"https://{ssh['host'].lower()}"
            return f"{site}/{ssh['path']}".rstrip("/")
        path = unquote(written.removeprefix("file://")) if written.startswith("file:///") else written
        if not self.reads_paths or not path or re.match(r"[^/]*:", path):  # such as `ext::`, or an unknown scheme
            return None
        start = self.address if self.address and not self.is_remote else ""
        path = os.path.normpath(os.path.join(start, path))
        return path if os.path.isabs(path) else None

    def configs(self, address: str) -> Iterator[dict[str, str]]:
        """Yield the git settings with which to try an address: with the token if it is the forge's, then without."""
        web = _WEB.fullmatch(address)
        protocols = {f"protocol.{name}.allow": "always" for name in (("http", "https") if web else ("file",))}
        protocols["protocol.allow"] = "never"
        forge = _WEB.fullmatch(f"{self.login.site}/") if self.login else None
        if self.login and web and forge and _server(web) == _server(forge):
            # After a redirect, git would send the header to the new host too.
            yield protocols | {f"http.{_server(web)}/.extraHeader": self.login.header, "http.followRedirects": "false"}
        yield protocols


def _server(address: re.Match[str]) -> str:
    """Return an address's scheme, host and port, without any name or password."""
    scheme, port = address["scheme"].lower(), address["port"] or ""
    return f"{scheme}://{address['host'].lower()}{'' if port == _DEFAULT_PORTS[scheme] else port}"
