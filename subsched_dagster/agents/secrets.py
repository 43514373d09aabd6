"""Reads the secrets that a `command` agent names, from its auth folder or the environment."""

import os
from contextlib import suppress

from subsched_dagster.agents.base import NotLoggedIn
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Credential
from subsched_dagster.sandbox.credentials import read_secret

MIN_LENGTH = 8
"""A shorter value would be found in ordinary text, which would then be blanked and never published."""


def read_secrets(settings: Settings, agent: str) -> tuple[Credential, ...]:
    """Return all of an agent's secrets, or raise `InvalidInput` with the remedy."""
    return tuple(_read(settings, agent, variable) for variable in settings.agents[agent].secrets)


def readable_secrets(settings: Settings) -> list[str]:
    """Return the value of each secret that can be read, of any agent: a disabled one's work may still be published."""
    values = []
    for name, agent in settings.agents.items():
        for variable in agent.secrets:
            with suppress(InvalidInput):
                values.append(_read(settings, name, variable).value)
    return values


def _read(settings: Settings, agent: str, variable: str) -> Credential:
    folder = settings.isolation.auth.of(agent)
    if folder and folder.exists() and (value := read_secret(folder, variable)):
        source = str(folder / variable)
    elif value := os.environ.get(variable, "").strip():
        source = f"the variable {variable}"
    else:
        in_file = f"write it to {folder / variable}, or " if folder else ""
        raise NotLoggedIn(f"{agent} has no {variable}; {in_file}set it in the environment that starts the daemon")
    if not value.isprintable() or "\ufffd" in value or value.startswith((f"{variable}=", f"export {variable}=")):
        raise InvalidInput(f"{source} must hold only the secret's value, on one line of UTF-8")
    if len(value) < MIN_LENGTH:
        advice = "give a value that is no secret in the command, with `env NAME=VALUE`"
        raise InvalidInput(f"{source} has fewer than {MIN_LENGTH} characters, too few to be guarded; {advice}")
    return Credential(variable, value)
