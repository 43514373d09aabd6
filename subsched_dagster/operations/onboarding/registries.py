"""Asks the operator's own package managers where they download from, so that a mirror works like the public one."""

import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from subsched_dagster.config.fields import HOST_NAME

_LOCK_FILES = ("uv.lock", "poetry.lock", "Pipfile.lock", "package-lock.json", "yarn.lock", "pnpm-lock.yaml")
_DOWNLOAD_URL = re.compile(r"""\b(?:url|registry|resolved|tarball)["']?\s*[=: ]\s*["']?(https://[^\s"']+)""")
_PIP_DEFAULTS = "from pip._internal.models.index import PyPI; print(PyPI.netloc, PyPI.file_storage_domain)"


@dataclass(frozen=True)
class Registry:
    hosts: tuple[str, ...] = ()
    mirror: str | None = None
    """Its address, without credentials, if it is not the tool's default."""


def python_registry(root: Path) -> Registry:
    configured = re.findall(
        r"^\S+\.index-url='(.+)'$", _output(root, sys.executable, "-m", "pip", "config", "list"), re.M
    )
    defaults = tuple(_output(root, sys.executable, "-c", _PIP_DEFAULTS).split())
    from_environment = _output(root, "printenv", "PIP_INDEX_URL")
    mirror = _without_credentials(from_environment or "".join(configured[-1:]))
    if mirror and _hosts([mirror])[0] not in defaults:
        return Registry(_hosts([mirror, *_locked_urls(root)]), mirror)
    return Registry(tuple(dict.fromkeys([*defaults, *_hosts(_locked_urls(root))])))


def node_registry(root: Path) -> Registry:
    mirror = _without_credentials(_output(root, "npm", "config", "get", "registry"))
    return Registry(_hosts([mirror or "", *_locked_urls(root)]), mirror)


def go_registry(root: Path) -> Registry:
    names = re.split(r"[\s,|]+", _output(root, "go", "env", "GOPROXY", "GOSUMDB"))
    return Registry(_hosts(name if "://" in name else f"https://{name}" for name in names if "." in name))


def _output(root: Path, *argv: str) -> str:
    """Return a program's output, or nothing if it fails."""
    with suppress(OSError, subprocess.SubprocessError):  # the tool need not be installed on this machine
        return subprocess.run(argv, cwd=root, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    return ""


def _locked_urls(root: Path) -> list[str]:
    """Return the URLs that the lock files download from, without the funding links in npm's."""
    texts = (path.read_text(errors="replace") for name in _LOCK_FILES if (path := root / name).is_file())
    return [
        url for text in texts for url in _DOWNLOAD_URL.findall(re.sub(r'"funding":\s*(\{[^}]*\}|\[[^]]*\])', "", text))
    ]


def _without_credentials(url: str) -> str | None:
    return re.sub(r"//[^/]*@", "//", url) if _hosts([url]) else None


def _hosts(urls: Iterable[str]) -> tuple[str, ...]:
    names = (parts.hostname or "" for parts in map(urlsplit, urls) if parts.scheme == "https")
    return tuple(dict.fromkeys(name for name in names if re.fullmatch(HOST_NAME, name)))
