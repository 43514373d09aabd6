"""The kinds of error that a provider reports, and the cooldown and the remedy for each."""

import re
from collections.abc import Mapping
from enum import Enum, auto

from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.scheduling.capacity import model_scope

THIS_PROJECT = "this project"
"""A placeholder for a cooldown's scope. The stage, which knows the project, replaces it."""


class Trouble(Enum):
    TASK = auto()
    """The fault lies in what the task sent or made the model write. Other tasks would work, so there is no cooldown."""
    SERVICE = auto()
    CONNECTION = auto()
    LOGIN = auto()
    ACCOUNT = auto()
    """The provider knows the login and refuses it, so logging in again would not help."""
    BILLING = auto()
    MODEL = auto()
    EFFORT = auto()
    IMAGE = auto()


_COOLDOWNS = {
    Trouble.SERVICE: (AgentState.RATE_LIMITED_TEMPORARY, ""),
    Trouble.CONNECTION: (AgentState.RATE_LIMITED_TEMPORARY, "if it lasts, check the network, its proxy or VPN"),
    Trouble.LOGIN: (AgentState.AUTH_ERROR, "`subsched login {agent}` renews it"),
    Trouble.ACCOUNT: (
        AgentState.AUTH_ERROR,
        "settle it with the provider or the account's admin, or `subsched login {agent}` with another account",
    ),
    Trouble.BILLING: (AgentState.DISABLED_BILLING, "check the account's plan and payments"),
    Trouble.MODEL: (AgentState.DISABLED, "name a model that the account has in agents.{agent}.models"),
    Trouble.EFFORT: (AgentState.DISABLED, "name an effort that the model has in agents.{agent}.effort"),
    Trouble.IMAGE: (AgentState.DISABLED, "the sandbox's image needs a newer CLI, or other settings for it"),
}


def cooldown_for(trouble: Trouble | None, said: str, agent: str, model: str | None) -> Cooldown | None:
    """Return the cooldown that an error calls for, with its remedy, or None if the error counts as a failure."""
    if trouble is None or trouble is Trouble.TASK:
        return None
    state, cure = _COOLDOWNS[trouble]
    scopes = {Trouble.MODEL: model_scope(model), Trouble.EFFORT: THIS_PROJECT, Trouble.IMAGE: THIS_PROJECT}
    reason = f"{said} ({cure.format(agent=agent)})" if cure else said
    return Cooldown(state=state, reason=reason, scope=scopes.get(trouble, ""))


def by_status(status: int | None) -> Trouble | None:
    """Classify an error by its HTTP status alone."""
    match status:
        case None:
            return None
        case 401:
            return Trouble.LOGIN
        case 402:
            return Trouble.BILLING
        case 403:
            return Trouble.ACCOUNT
        case 400 | 413 | 422:
            return Trouble.TASK
    return Trouble.SERVICE if status in (404, 409, 429) or status >= 500 else Trouble.CONNECTION


def by_words(said: str, patterns: Mapping[Trouble, str]) -> Trouble | None:
    """Classify a message by the first pattern that it starts with. Further on, it may quote the task."""
    return next((trouble for trouble, pattern in patterns.items() if re.match(pattern, said, re.IGNORECASE)), None)
