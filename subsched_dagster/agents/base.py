"""The protocol that every agent meets, and the errors that a login can raise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Reading
from subsched_dagster.sandbox.base import Credential, Exit

MAX_SUMMARY = 20_000


@dataclass(frozen=True)
class Invocation:
    """The command that starts one call, with the credentials and the hosts that its sandbox gets."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    credentials: tuple[Credential, ...] = ()
    hosts: tuple[str, ...] = ()


class NotLoggedIn(InvalidInput):
    """The agent has no login, or lacks a secret."""


class Metered(InvalidInput):
    """The credential would be billed per token."""


class Observer(Protocol):
    """Receives what an agent reports while its call runs."""

    def say(self, text: str) -> None:
        """Add a line to the log of the agent's work."""

    def measure(self, reading: Reading) -> None:
        """Take a new reading of the agent's quota."""

    def halt(self, cooldown: Cooldown) -> None:
        """End the call at once, and give the agent this cooldown."""


class Agent(Protocol):
    """Says how to start one call, and turns its output into an outcome. Each call has its own instance."""

    @property
    def finished(self) -> bool:
        """Whether it has given its result, even if it has not exited yet."""

    def invocation(self) -> Invocation: ...

    def read(self, line: str, observer: Observer) -> None:
        """Take a line of standard output."""

    def read_aside(self, line: str, observer: Observer) -> bool:
        """Take a line of standard error, and return whether it was data and not a complaint."""

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        """Return the outcome of a call that ended by itself. `errors` is its standard error."""
