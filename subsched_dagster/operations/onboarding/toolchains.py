"""Tells from a repository's files how it is installed and tested."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.onboarding import registries, reporters
from subsched_dagster.workspace.repository import TEST_REPORT

DEPENDENCY_FILES = ("*.lock", "*-lock.*", "requirements*.txt", "pyproject.toml", "package.json", "go.sum", "Pipfile")
_PYTHON_GATE = ("pytest", "ruff check .")
_TEST_GROUPS = ("dev", "test", "tests", "testing")
_DEFAULT_PYTHON_MINOR = 12


@dataclass(frozen=True)
class Stack:
    """How a repository is installed and tested, and the hosts that its installation needs."""

    name: str
    toolchain: Toolchain
    commands: tuple[str, ...]
    setup: tuple[str, ...]
    hosts: tuple[str, ...]
    tools: str = "true"
    """A shell command that adds the stack's tools to the toolchain's image."""
    reports: tuple[str, ...] = ()
    """The test reports that its commands write."""


def detect_stack(root: Path) -> Stack:
    detectors: dict[str, Callable[[Path], Stack]] = {
        "uv.lock": _uv,
        "poetry.lock": _poetry,
        "pyproject.toml": _pip,
        "Pipfile": _pip,
        "requirements.txt": _pip,
        "go.mod": _go,
        "Cargo.toml": _rust,
        "package.json": _node,
    }
    return next((detect for name, detect in detectors.items() if (root / name).exists()), _pip)(root)


def base_image(root: Path, toolchain: Toolchain) -> str:
    if toolchain == "python":
        return f"python:3.{_python_minor(root)}-bookworm"
    if toolchain == "node":
        major = re.match(r"v?(\d+)", _text(root / ".nvmrc") or _text(root / ".node-version"))
        return f"node:{major[1] if major else 22}-bookworm"
    return {"go": "golang:1-bookworm", "rust": "rust:1-bookworm"}[toolchain]


def _python_minor(root: Path) -> int:
    """Return the minor version of Python that the project accepts and that is nearest to the default."""
    if pinned := re.match(r"3\.(\d+)", _text(root / ".python-version")):
        return int(pinned[1])
    pyproject = _parsed(root / "pyproject.toml", tomllib.loads)
    poetry = str(_table(pyproject, "tool", "poetry", "dependencies").get("python", ""))
    wanted = str(_table(pyproject, "project").get("requires-python", re.sub(r"[\^~](?=\d)", ">=", poetry)))
    with suppress(InvalidSpecifier):
        for minor in sorted(range(6, 20), key=lambda minor: abs(minor - _DEFAULT_PYTHON_MINOR)):
            if f"3.{minor}.99" in SpecifierSet(wanted):
                return minor
    return _DEFAULT_PYTHON_MINOR


def _uv(root: Path) -> Stack:
    commands = (*_PYTHON_GATE, f"mypy {'src' if (root / 'src').is_dir() else '.'}")
    setup = ("uv sync --frozen --all-extras", *_add_tools("uv pip install", commands, root / "uv.lock"))
    hosts = registries.python_registry(root).hosts
    return Stack("uv", "python", tuple(f"uv run {line}" for line in commands), setup, hosts, "pip install uv")


def _poetry(root: Path) -> Stack:
    setup = (
        "poetry install --all-extras",
        *_add_tools("poetry run pip install", _PYTHON_GATE, root / "poetry.lock"),
    )
    commands, hosts = tuple(f"poetry run {line}" for line in _PYTHON_GATE), registries.python_registry(root).hosts
    return Stack("poetry", "python", commands, setup, hosts, "pip install poetry")


def _add_tools(install: str, commands: tuple[str, ...], lock_file: Path) -> list[str]:
    """Return the command, if any, that installs those of the gate's tools that the project does not depend on."""
    absent = [tool for line in commands if f'name = "{(tool := line.split()[0])}"' not in _text(lock_file)]
    return [f"{install} {' '.join(absent)}"] if absent else []


def _pip(root: Path) -> Stack:
    registry, pyproject = registries.python_registry(root), _parsed(root / "pyproject.toml", tomllib.loads)
    wanted = [word for name in _requirement_files(root) for word in ("-r", name)]
    if "project" in pyproject or _table(pyproject, "tool", "poetry") or (root / "setup.py").exists():
        extras = [name for name in _table(pyproject, "project", "optional-dependencies") if name in _TEST_GROUPS]
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    groups = _table(pyproject, "dependency-groups")
    wanted += [entry for name in _TEST_GROUPS for entry in groups.get(name, ()) if isinstance(entry, str)]
    pipfile = _parsed(root / "Pipfile", tomllib.loads)
    for name, version in (_table(pipfile, "packages") | _table(pipfile, "dev-packages")).items():
        wanted.append(name + (version.strip("*") if isinstance(version, str) else ""))
    index = ["--index-url", registry.mirror] if registry.mirror else []
    setup = shlex.join(["pip", "install", "--user", *index, *wanted, "pytest", "ruff"])
    return Stack("pip", "python", _PYTHON_GATE, (setup,), registry.hosts)


def _requirement_files(root: Path) -> list[str]:
    names = ["requirements.txt", *(f"requirements{mark}{group}.txt" for group in _TEST_GROUPS for mark in "-_")]
    return [name for name in names if (root / name).is_file()]


def _go(root: Path) -> Stack:
    tools = "GOBIN=/usr/local/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest"
    tools += " && GOBIN=/usr/local/bin go install gotest.tools/gotestsum@latest"
    hosts = registries.go_registry(root).hosts
    return Stack("go", "go", (reporters.GO, "golangci-lint run"), ("go mod download",), hosts, tools, (TEST_REPORT,))


def _rust(root: Path) -> Stack:
    # Cargo cannot be asked for its registry; `isolation setup` names the hosts that `cargo fetch` tries.
    tools = "rustup component add clippy && cargo install --locked cargo-nextest"
    doctests = ["cargo test --doc"] if (root / "src/lib.rs").exists() else []  # nextest runs none
    commands = (reporters.CARGO, *doctests, "cargo clippy")
    return Stack("cargo", "rust", commands, ("cargo fetch",), (), tools, (reporters.CARGO_REPORT,))


def _node(root: Path) -> Stack:
    registry, scripts = registries.node_registry(root), _table(_parsed(root / "package.json", json.loads), "scripts")
    if (root / "pnpm-lock.yaml").exists():
        manager, install, tools = "pnpm", "install --frozen-lockfile", "npm install --global pnpm"
    elif (root / "yarn.lock").exists():
        manager, install, tools = "yarn", "install --frozen-lockfile", "true"
    else:
        install = "ci" if (root / "package-lock.json").exists() else "install --no-package-lock"
        manager, install, tools = "npm", f"{install} --no-audit --no-fund", "true"
    mirror = f" --registry {shlex.quote(registry.mirror)}" if registry.mirror else ""
    reporting = reporters.for_script(manager, scripts, mirror)
    commands = list(reporting.commands) if "test" in scripts or "lint" not in scripts else []
    commands += [f"{manager} run lint"] if "lint" in scripts else []
    setup = (f"{manager} {install}{mirror}", *reporting.setup)
    return Stack(manager, "node", tuple(commands), setup, registry.hosts, tools, reporting.reports)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip() if path.is_file() else ""


def _parsed(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return dict(parse(text)) if (text := _text(path)) else {}
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"{path}: {error}") from None


def _table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return the table at these nested keys, or an empty one."""
    for key in keys:
        document = value if isinstance(value := document.get(key), dict) else {}
    return document
