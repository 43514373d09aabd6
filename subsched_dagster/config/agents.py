"""The `agents` and `billing` sections of `subsched.yaml`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from subsched_dagster.config.document import Misfit, suggest
from subsched_dagster.config.fields import Score, Section, Text, matching, only

PROVIDERS = ("claude",)


class AgentSettings(Section):
    enabled: bool = True
    """Whether the agent gets work."""
    priority: Score = 100
    """The higher one is asked first."""
    command: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    """The program and arguments of an agent that is not built in."""


def _usable(agents: dict[str, AgentSettings]) -> dict[str, AgentSettings]:
    for name, agent in agents.items():
        if name in PROVIDERS and agent.command:
            raise Misfit([name, "command"], f"{name} is built in; give a command agent another name")
        if name not in PROVIDERS and not agent.command:
            raise Misfit([name], f"not a built-in agent, so it needs command: [...]; or {suggest(name, PROVIDERS)}")
    if not any(agent.enabled for agent in agents.values()):
        raise ValueError("enable at least one agent")
    return agents


AgentName = Annotated[str, matching(r"[A-Za-z][\w-]{0,39}", "a name of up to 40 letters, digits, - and _")]
Agents = Annotated[dict[AgentName, AgentSettings], AfterValidator(_usable)]
DEFAULT_AGENTS = {"claude": AgentSettings()}


class Billing(Section):
    api_fallback: Annotated[bool, only(False)] = False
    """An API key is never used."""
    metered_usage: Annotated[bool, only(False)] = False
    """Paid usage is never used."""
    unknown_mode: Literal["disable"] = "disable"
    """An agent whose billing is in doubt is disabled."""
