"""What a stage needs of an agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Reading
from subsched_dagster.sandbox.base import Credential, Exit

MAX_SUMMARY = 20_000


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    credential: Credential | None = None
    hosts: tuple[str, ...] = ()


class NotLoggedIn(InvalidInput):
    pass


class Metered(InvalidInput):
    """The credential would be billed per token."""


class Observer(Protocol):
    def say(self, text: str) -> None:
        """What a person would want to know of the agent's work."""

    def measure(self, reading: Reading) -> None: ...

    def halt(self, cooldown: Cooldown) -> None:
        """Ends the call at once."""


class Agent(Protocol):
    """One instance serves one call."""

    @property
    def finished(self) -> bool:
        """It has given its result, whether or not it goes on to exit."""

    def invocation(self) -> Invocation: ...

    def read(self, line: str, observer: Observer) -> None:
        """Takes a line of standard output."""

    def read_aside(self, line: str, observer: Observer) -> bool:
        """Takes a line of standard error, if it is data and not a complaint."""

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        """What the call came to, given that it ended by itself."""
