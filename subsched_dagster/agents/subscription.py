"""What a provider's folder must offer, and what it is given to log in and to refresh a login."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.instructions.briefing import Briefing
from subsched_dagster.agents.reply import ReplyType
from subsched_dagster.config.agents import AgentSettings
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.outcome import Reading
from subsched_dagster.sandbox.base import Credential, Sandbox
from subsched_dagster.scheduling.capacity import Capacity

# Longer than a device code lasts, so that the CLI's own message ends the wait.
LOGIN_SECONDS = 20 * 60


class LoginFailed(SubschedError):
    """The provider's own login command ended without a login."""


@dataclass(frozen=True)
class Person:
    """Whoever sits at the terminal during a login."""

    say: Callable[[str], None]
    ask: Callable[[str], str]


@dataclass(frozen=True)
class LoginRequest:
    """What a provider needs to run its login command."""

    person: Person
    sandbox: Sandbox
    scratch: Path
    """An empty folder to run in, which is deleted afterwards."""
    owner: str
    """Whom its container is labelled with, as `Command.owner`."""


@dataclass(frozen=True)
class RefreshRequest:
    """What a provider needs to renew a saved login and to read its quota."""

    sandbox: Sandbox
    folder: Path | None
    """The auth folder that the settings name."""
    owner: str
    """Whom its container is labelled with, as `Command.owner`."""
    capacity: Capacity
    """What the store knows of the agent's quota and its last refusal."""
    now: datetime
    call_length: timedelta
    """How long the next call may take."""
    save_reading: Callable[[Reading], None]


@dataclass(frozen=True)
class Provider:
    """A built-in agent, which works on a subscription. Each folder's `__init__.py` has one, named `PROVIDER`."""

    agent: Callable[[Credential, str | None, str | None, ReplyType], Agent]
    """Make the agent for one call, from a credential, a model, an effort and the reply that is wanted."""
    brief: Callable[[Briefing, AgentSettings], None]
    """Fill a call's briefing with the repository's instructions, and the hooks and MCP servers that are named."""
    flags: tuple[str, ...]
    """The flags that a call uses, which the CLI's help must list."""
    self_report: str
    """A script that prints the CLI's version, its help, and the kind of login that it would use."""
    subscription_sign: str
    """A pattern that the script's output matches if that login is a subscription. An empty one matches any."""

    login_file: str
    """The name of the file in the auth folder that holds the login."""
    login_is_one_line: bool
    """Whether a person can paste the login at a hidden prompt."""
    log_in: Callable[[LoginRequest], str]
    """Run the provider's own login command, and return the login, or raise `LoginFailed`."""
    login_to_save: Callable[[str], str]
    """Return the text to save for a login. It refuses all but a subscription's, and never quotes what it was given."""
    credential: Callable[[Path | None], Credential]
    """Read what a sandbox gets of the login in an auth folder, or raise `NotLoggedIn`, `Metered` or `InvalidInput`."""
    refresh: Callable[[RefreshRequest], Credential] | None = None
    """Return a credential that outlasts a call, and bring the quota reading up to date. Not every login needs it."""
