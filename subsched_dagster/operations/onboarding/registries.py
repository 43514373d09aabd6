"""Asks the operator's own package managers where they download from, so that a mirror works like the public one."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from subsched_dagster.config.fields import HOST_NAME
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add
from subsched_dagster.operations.onboarding.reading.files import Files

_LOCK_FILES = ("uv.lock", "poetry.lock", "Pipfile.lock", "package-lock.json", "yarn.lock", "pnpm-lock.yaml")
_NAMING_HOSTS = (*_LOCK_FILES, ".npmrc", ".yarnrc.yml", "requirements.txt")
_TOOLCHAIN_OF = dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "node") | {"go": "go", "cargo": "rust"}
_DOWNLOAD_URL = re.compile(
    r"""\b(?:url|registry|resolved|tarball|npmRegistryServer)["']?\s*[=: ]\s*["']?(https://[^\s"']+)"""
)
_PIP_DEFAULTS = "from pip._internal.models.index import PyPI; print(PyPI.netloc, PyPI.file_storage_domain)"


@dataclass(frozen=True)
class Registry:
    hosts: tuple[str, ...] = ()
    mirror: str | None = None
    """Its address, without credentials, if it is not the tool's default."""


def add_hosts(files: Files, stack: Stack) -> None:
    """Add the hosts that the setup downloads from, and the tools that could not name all of theirs."""
    asking = {"python": python_registry, "node": node_registry, "go": go_registry}
    for toolchain in stack.toolchains:
        hosts = asking[toolchain]().hosts if toolchain in asking else ()
        add(stack.hosts, *hosts)
        if not hosts or toolchain == "go":  # Go's proxy sends large modules from a second host
            add(stack.unasked, *(each for each in stack.managers if _TOOLCHAIN_OF.get(each) == toolchain))
    for entry in stack.setup:
        add(stack.hosts, *_hosts(_named_urls(files, entry.step.directory or "")))
        add(stack.hosts, *_hosts(re.findall(r"https://[^\s'\"]+", entry.step.run)))


def python_registry() -> Registry:
    settings, defaults = (
        _output(sys.executable, "-m", "pip", "config", "list"),
        _output(sys.executable, "-c", _PIP_DEFAULTS),
    )
    configured = re.findall(r"^\S+\.index-url='(.+)'$", settings, re.M)
    mirror = _without_credentials(os.environ.get("PIP_INDEX_URL") or "".join(configured[-1:]))
    if mirror and _hosts([mirror])[0] not in defaults.split():
        return Registry(_hosts([mirror]), mirror)
    return Registry(tuple(defaults.split()))


def node_registry() -> Registry:
    mirror = _without_credentials(_output("npm", "config", "get", "registry"))
    return Registry(_hosts([mirror or ""]), mirror)


def go_registry() -> Registry:
    names = re.split(r"[\s,|]+", _output("go", "env", "GOPROXY", "GOSUMDB"))
    return Registry(_hosts(name if "://" in name else f"https://{name}" for name in names if "." in name))


def _output(*argv: str) -> str:
    """Return a program's output, or nothing if it fails."""
    return _asked(argv, tuple(os.environ.items()))


@lru_cache(maxsize=8)
def _asked(argv: tuple[str, ...], env: tuple[tuple[str, str], ...]) -> str:
    # In an empty folder, since in the checkout each of these tools would read or run the repository's files.
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(argv, cwd=empty, env=dict(env), capture_output=True, text=True, check=True, timeout=60)
        return done.stdout.strip()
    return ""  # the tool need not be installed on this machine


def _named_urls(files: Files, directory: str) -> list[str]:
    """Return the URLs that a folder's lock files and settings download from, without the funding links in npm's."""
    texts = (files.text(files.nearest(directory, name) or "") for name in _NAMING_HOSTS)
    return [
        url for text in texts for url in _DOWNLOAD_URL.findall(re.sub(r'"funding":\s*(\{[^}]*\}|\[[^]]*\])', "", text))
    ]


def _without_credentials(url: str) -> str | None:
    return re.sub(r"//[^/]*@", "//", url) if _hosts([url]) else None


def _hosts(urls: Iterable[str]) -> tuple[str, ...]:
    names = (found[1].lower() for url in urls if (found := re.match(r"https://(?:[^/]*@)?([^/:?#]+)", url)))
    return tuple(dict.fromkeys(name for name in names if re.fullmatch(HOST_NAME, name)))
