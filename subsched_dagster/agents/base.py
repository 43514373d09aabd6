"""What a stage needs of an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from subsched_dagster.core.outcome import Outcome
from subsched_dagster.sandbox.base import Credential, Exit

MAX_SUMMARY = 20_000


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    credential: Credential | None = None
    hosts: tuple[str, ...] = ()


class Agent(Protocol):
    """One instance serves one call."""

    def invocation(self) -> Invocation: ...

    def read(self, line: str, say: Callable[[str], None]) -> None:
        """Takes a line of standard output, and says what a person would want to know of it."""

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        """What the call came to, given that it ended by itself."""
