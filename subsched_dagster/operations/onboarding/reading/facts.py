"""What the readers find. Each fact names its source."""

from collections.abc import Mapping
from dataclasses import dataclass, field

UNKNOWN = "\ufffd"
"""Stands in a text for a value that only CI knows."""


@dataclass(frozen=True)
class Cited:
    value: str
    source: str


@dataclass(frozen=True)
class Line:
    """One shell command."""

    text: str
    source: str
    directory: str = ""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    """A container that runs beside the tests."""

    name: str
    image: str
    source: str
    env: Mapping[str, str] = field(default_factory=dict)
    ports: tuple[str, ...] = ()
    """As Docker writes them, such as 5433:5432."""
    command: str = ""
    ready: str = ""
    mounts: tuple[str, ...] = ()
    """The repository's files that it is given."""


@dataclass
class Job:
    """A CI job, for one entry of its matrix."""

    name: str
    source: str
    lines: list[Line] = field(default_factory=list)
    versions: dict[str, Cited] = field(default_factory=dict)
    """By the tool's name, such as python or pnpm."""
    servers: list[Server] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """The variables that it fills from CI's secrets."""
    builders: list["Job"] = field(default_factory=list)
    """The earlier jobs whose files it downloads."""
    shared: Cited | None = None
    """The workflow in another repository that it consists of."""
