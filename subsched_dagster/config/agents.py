"""The `agents` section of `subsched.yaml`."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from subsched_dagster.config.faults import Misfit, suggest
from subsched_dagster.config.fields import HostName, Positive, Score, Section, Text, listed, matching
from subsched_dagster.config.providers import BUILT_IN

Choice = Annotated[str, matching(r"[A-Za-z0-9][\w.:/\[\]-]{0,127}", "a name of letters, digits and ._:/-")]
HookEvent = Annotated[str, matching(r"[A-Z][a-z][A-Za-z]{1,62}", "the name of a hook's event, such as PostToolUse")]
ServerName = Annotated[str, matching(r"[\w@][\w.:@/ -]{0,127}", "the name of one MCP server, such as docs")]
_ONLY_BUILT_IN = ("models", "effort", "reserve", "hooks", "mcp_servers")
_SHARE_SCHEMA = {"type": ["number", "string"], "minimum": 0, "exclusiveMaximum": 1, "pattern": r"^ *[\d.]+ *%? *$"}
# These give access to something of subsched's own, or set up the sandbox.
_RESERVED = re.compile(
    r"(GH|GITHUB|GITEA|GIT|SUBSCHED|DAGSTER|DOCKER|DBUS|SSL|XDG|LC|LD|DYLD)_.*|(PG|PYTHON|KRB5).*|.*_PROXY"
    r"|PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|LANG|TZ|IFS"
)


def _variable_names(names: object) -> object:
    """Refuse anything but names, without showing it, as it may be the secret itself."""
    if not isinstance(names, list | tuple) or not all(
        isinstance(name, str) and re.fullmatch(r"[A-Z][A-Z0-9_]{0,63}", name) for name in names
    ):
        where = "its value goes in the agent's auth folder or the daemon's environment, never in this file"
        raise Misfit([], f"expected names of variables in capitals, such as [ACME_API_KEY]; {where}")
    if reserved := next(filter(_RESERVED.fullmatch, names), None):
        raise Misfit([], f"{reserved} is subsched's own or the sandbox's, so no agent may have it; use another name")
    return tuple(dict.fromkeys(names))


def _parse_share(value: object) -> object:
    percent = isinstance(value, str) and re.fullmatch(r"(\d+(?:\.\d+)?) *%", value.strip())
    share = float(percent[1]) / 100 if percent else value
    with suppress(ValueError, TypeError):
        if 0 <= float(share) < 1:  # type: ignore[arg-type]
            return share
    raise ValueError("expected a share below the whole, such as 20% or 0.2")


class PerStage(Section):
    """A model or an effort for each stage."""

    default: Choice | None = None
    planning: Choice | None = None
    plan_review: Choice | None = None
    implementation: Choice | None = None
    pr_review: Choice | None = None
    revision: Choice | None = None

    def of(self, stage: str) -> str | None:
        """Return the choice for a stage, or None to let the CLI choose."""
        chosen: str | None = getattr(self, stage)
        return chosen or self.default


class AgentSettings(Section):
    enabled: bool = True
    """Whether the agent gets work."""
    priority: Score = 100
    """The higher one is asked first."""
    command: Annotated[tuple[Text, ...], Field(min_length=1)] | None = None
    """The program and arguments of an agent that is not built in."""
    hosts: Annotated[tuple[HostName, ...], BeforeValidator(listed)] = ()
    """What such an agent may reach on port 443, besides `isolation.allow_hosts`."""
    secrets: Annotated[tuple[str, ...], BeforeValidator(_variable_names), BeforeValidator(listed)] = ()
    """The variables that only such an agent gets. Each is a file in its auth folder, or in the daemon's environment."""
    hooks: Annotated[tuple[HookEvent, ...], BeforeValidator(listed)] = ()
    """The events, such as `PostToolUse`, for which the base commit's hooks run."""
    mcp_servers: Annotated[tuple[ServerName, ...], BeforeValidator(listed)] = ()
    """The base commit's MCP servers that are started, by name."""
    models: PerStage = PerStage()
    """The model for each stage."""
    effort: PerStage = PerStage()
    """The reasoning effort for each stage."""
    reserve: Annotated[float, BeforeValidator(_parse_share), WithJsonSchema(_SHARE_SCHEMA)] = 0
    """The share of each quota window that is kept for your own work."""
    concurrency: Positive | None = None
    """Calls at once, over all repositories."""


def _is_set(agent: AgentSettings, key: str) -> bool:
    return bool(getattr(agent, key) != getattr(AgentSettings(), key))


def _check_agents(agents: dict[str, AgentSettings]) -> dict[str, AgentSettings]:
    for name, agent in agents.items():
        if name in BUILT_IN and agent.command:
            raise Misfit([name, "command"], f"{name} is built in; give a command agent another name")
        if name not in BUILT_IN and not agent.command:
            raise Misfit([name], f"not a built-in agent, so it needs command: [...]; or {suggest(name, BUILT_IN)}")
        if agent.command and (idle := [key for key in _ONLY_BUILT_IN if _is_set(agent, key)]):
            raise Misfit([name, idle[0]], "would be ignored for a command agent; remove it")
        if name in BUILT_IN and (own := [key for key in ("hosts", "secrets") if _is_set(agent, key)]):
            raise Misfit([name, own[0]], f"is only for a command agent; {name} has its own login and hosts")
        for stage, effort in agent.effort:
            if effort and effort not in BUILT_IN[name].efforts:
                raise Misfit([name, "effort", stage], f"expected one of {', '.join(BUILT_IN[name].efforts)}")
    if not any(agent.enabled for agent in agents.values()):
        raise ValueError("enable at least one agent")
    return agents


AgentName = Annotated[str, matching(r"[A-Za-z][\w-]{0,39}", "a name of up to 40 letters, digits, - and _")]
Agents = Annotated[dict[AgentName, AgentSettings], AfterValidator(_check_agents)]
DEFAULT_AGENTS = {name: AgentSettings(priority=each.priority) for name, each in BUILT_IN.items()}
