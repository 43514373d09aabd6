"""The names of the built-in agents, and what the settings and the sandbox must know of each.

A provider's behaviour is in the folder of its name under `agents/`, which imports this package and not the reverse.
"""

import re
from typing import NamedTuple


class BuiltIn(NamedTuple):
    priority: int
    """Its priority where the settings list no agents, and the one that `subsched init` writes."""
    efforts: tuple[str, ...]
    """The values that `agents.NAME.effort` may have."""
    auth_folder: str
    """The description of `isolation.auth.NAME` that an editor shows."""
    protected_paths: tuple[str, ...]
    """The files of a repository that instruct or configure its CLI."""
    variables: str
    """A pattern for the start of the environment variables that could give its CLI an API key or another server."""


BUILT_IN = {
    "claude": BuiltIn(
        priority=100,
        efforts=("low", "medium", "high", "xhigh", "max"),
        auth_folder="Holds `oauth-token`, the output of `claude setup-token`.",
        protected_paths=("**/CLAUDE.md", "**/CLAUDE.local.md", "**/.claude/"),
        variables="ANTHROPIC_|CLAUDE_",
    ),
    "codex": BuiltIn(
        priority=90,
        efforts=("low", "medium", "high", "xhigh"),
        auth_folder="Holds the `auth.json` of a ChatGPT login.",
        protected_paths=("**/AGENTS.override.md", "**/.codex/", "**/.agents/"),
        variables="OPENAI_|CODEX_(?!CA_CERTIFICATE)",
    ),
}


def steers_an_agent(variable: str) -> bool:
    """Say whether an environment variable could give a built-in agent an API key or another server."""
    return any(re.match(each.variables, variable) for each in BUILT_IN.values())
