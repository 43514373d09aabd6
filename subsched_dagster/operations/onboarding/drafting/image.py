"""Says what the sandbox's image is built on, and which tools are added to it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding.drafting.stack import Stack
from subsched_dagster.operations.onboarding.drafting.versions import DEFAULTS
from subsched_dagster.operations.onboarding.reading.files import Files, table, words

# The first patch of each older Python that was published on this Debian.
_FIRST_ON_BOOKWORM = {7: 17, 8: 17, 9: 17, 10: 12, 11: 4}
_NAME = r"\w[\w.-]*"


@dataclass(frozen=True)
class Recipe:
    base: str
    others: tuple[str, ...]
    """The images whose toolchains are copied into the base."""
    tools: str
    """A shell command."""


def base_image(stack: Stack, toolchain: Toolchain) -> str:
    if toolchain in ("go", "rust"):
        return {"go": "golang:1-bookworm", "rust": "rust:1-bookworm"}[toolchain]
    version = stack.versions.get(toolchain, DEFAULTS[toolchain]).value
    major, minor, patch = [*map(int, version.split(".")), 99, 99][:3]
    is_older = major < 16 if toolchain == "node" else patch < _FIRST_ON_BOOKWORM.get(minor, 0) or minor < 7
    return f"{toolchain}:{version}{'' if is_older else '-bookworm'}"


def recipe(files: Files, stack: Stack, commands: str, only: Toolchain | None = None) -> Recipe:
    """`commands` has the settings' setup and gate, which may have been edited since `init`."""
    order: tuple[Toolchain, ...] = ("rust", "go", "python", "node")  # only the last two can be copied
    wanted = [only] if only else [each for each in order if each in stack.toolchains]
    wanted = [each for each in wanted if each == wanted[0] or each in ("python", "node")]
    said = f"{commands} {' '.join(stack.managers)}"
    tools = [*_system(stack), *(line for each in wanted for line in _TOOLS[each](files, stack, said))]
    base, *others = (base_image(stack, each) for each in wanted)
    return Recipe(base, tuple(others), " && ".join(tools) or "true")


def _system(stack: Stack) -> Iterator[str]:
    if stack.packages:
        # CI's names are Ubuntu's. One that Debian lacks should not stop the build.
        install = 'DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$name" || true'
        yield f"apt-get update && for name in {shlex.join(stack.packages)}; do {install}; done"
        yield "rm -rf /var/lib/apt/lists/*"


def _version(stack: Stack, tool: str) -> str:
    found = (
        re.fullmatch(r"v?(\d+(?:\.\d+)*(?:-[\w.]+)?)(\.x)*", stack.versions[tool].value)
        if tool in stack.versions
        else None
    )
    return found[1] if found else ""


def _python(files: Files, stack: Stack, said: str) -> Iterator[str]:
    if re.search(r"pip install.* --group", said):
        yield "pip install --upgrade 'pip>=25.1'"
    for tool in ("uv", "poetry", "pdm", "pipenv"):
        if re.search(rf"(?<![\w-]){tool}(\s|$)", said):
            version = _version(stack, tool)
            yield f"pip install {shlex.quote(f'{tool}=={version}.*' if version else tool)}"


def _node(files: Files, stack: Stack, said: str) -> Iterator[str]:
    # Each is installed at the project's own version, so none needs corepack or a network to switch to that.
    for tool, default in {"pnpm": "10", "yarn": "1", "bun": "1"}.items():
        if re.search(rf"\b{tool}\b", said):
            version = _version(stack, tool) or default
            if tool == "yarn" and version.partition(".")[0] != "1":
                has_own = any(
                    "yarnPath" in files.text(each.step.directory or "", ".yarnrc.yml") for each in stack.setup
                )
                tool, version = ("yarn", "1") if has_own else ("@yarnpkg/cli-dist", version)
            yield f"npm install --global --force --no-audit --no-fund {tool}@{version}"


def _go(files: Files, stack: Stack, said: str) -> Iterator[str]:
    yield "GOBIN=/usr/local/bin go install gotest.tools/gotestsum@latest"
    if "golangci-lint" in said:
        version = _version(stack, "golangci-lint")
        module = f"github.com/golangci/golangci-lint{'' if version.startswith('1.') else '/v2'}/cmd/golangci-lint"
        yield f"GOBIN=/usr/local/bin go install {module}@{'v' + version if version else 'latest'}"


def _rust(files: Files, stack: Stack, said: str) -> Iterator[str]:
    yield "rustup component add clippy rustfmt && cargo install --locked cargo-nextest"
    if pinned := stack.versions.get("rust"):
        # rustup would download it at the first command, with no network and into a read-only folder.
        wanted = table(files.manifest(pinned.source), "toolchain") if "[" in files.text(pinned.source) else {}
        more = [
            f"--{key} {name}"
            for key in ("component", "target")
            for name in words(wanted.get(f"{key}s"))
            if re.fullmatch(_NAME, name)
        ]
        yield " ".join(["rustup toolchain install", pinned.value, "--profile default --no-self-update", *more])


_TOOLS = {"python": _python, "node": _node, "go": _go, "rust": _rust}
