"""How a repository is installed and tested, as `init` puts it together."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.config.verification import Service, Step
from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN, Cited, Line

_T = TypeVar("_T")
# These are the sandbox's own, or only steer CI's machine and its installers.
_NOT_FOR_THE_GATE = re.compile(
    r"PATH|HOME|CI|(HTTPS?|NO)_PROXY|(SUBSCHED|UV|PIP|POETRY|TOX|GITHUB|GH|RUNNER|DOCKER|COMPOSE|YARN)_.*|TOXENV"
    r"|.*COLOU?RS?|RUFF_OUTPUT_FORMAT|.*CACHE.*DIR|.*[^\w].*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Entry:
    step: Step
    source: str


@dataclass
class Stack:
    managers: list[str] = field(default_factory=list)
    toolchains: list[Toolchain] = field(default_factory=list)
    versions: dict[str, Cited] = field(default_factory=dict)
    """Of the languages and the package managers."""
    packages: dict[str, str] = field(default_factory=dict)
    """The system packages for the image, with their sources."""
    setup: list[Entry] = field(default_factory=list)
    gate: list[Entry] = field(default_factory=list)
    env: dict[str, Cited] = field(default_factory=dict)
    services: dict[str, tuple[Service, str]] = field(default_factory=dict)
    reports: list[str] = field(default_factory=list)
    """The test reports that the gate writes."""
    hosts: list[str] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)
    """The tools whose hosts `isolation setup` has to find out."""
    left_out: list[str] = field(default_factory=list)
    """What CI does and the gate does not, and why."""
    missing: list[str] = field(default_factory=list)
    """What may keep the gate from passing, each with its cure."""

    @property
    def name(self) -> str:
        return " and ".join(self.managers)

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(str(entry.step) for entry in self.gate)

    def use(self, toolchain: Toolchain, manager: str) -> None:
        add(self.toolchains, toolchain)
        add(self.managers, manager)

    def install(self, line: Line) -> None:
        _append(self.setup, line)

    def run(self, line: Line) -> None:
        _append(self.gate, line)

    def leave_out(self, line: Line, why: str) -> None:
        add(self.left_out, f"{cite(line)}: {why}")


def add(found: list[_T], *more: _T) -> None:
    found += [each for each in dict.fromkeys(more) if each not in found]


def cite(line: Line) -> str:
    text = " ".join(line.text.replace(UNKNOWN, "...").split())
    return f"`{text if len(text) < 70 else text[:66] + ' ...'}` ({line.source})"


def unpinned(tool: str) -> str:
    return f"no version of {tool} is pinned, so a new one could fail untouched code"


def usable(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables whose values are known, and mean something in the sandbox."""
    known = {name: value for name, value in env.items() if not re.search(rf"{UNKNOWN}|\$[\w({{]", value)}
    return {
        name: value
        for name, value in known.items()
        if value.isprintable() and value and not _NOT_FOR_THE_GATE.fullmatch(name)
    }


def _append(entries: list[Entry], line: Line) -> None:
    has_glob = re.search(r"[*?]|\s~", re.sub(r"""'[^']*'|"[^"]*\"""", "", line.text))
    for run in [line.text] * (not has_glob) + [f"bash -o pipefail -ec {shlex.quote(line.text)}"]:
        try:
            step = Step(run=run, directory=line.directory or None, env=dict(line.env))
        except ValidationError:
            continue  # it needs a shell
        if _identity(step) not in [_identity(each.step) for each in entries]:
            entries.append(Entry(step, line.source))
        return


def _identity(step: Step) -> tuple[str, str | None]:
    return re.sub(r"^(npm|pnpm|yarn) run ", r"\1 ", step.run), step.directory
