"""The built-in agents, which use a subscription."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.agents import claude, codex, codex_auth
from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.reply import Asked
from subsched_dagster.sandbox.base import Credential


@dataclass(frozen=True)
class Provider:
    agent: Callable[[Credential, str | None, str | None, Asked], Agent]
    credential: Callable[[Path | None], Credential]
    flags: tuple[str, ...]
    self_report: str
    """A script that prints the CLI's version, its help, and the kind of login that it would use."""
    subscription_sign: str = ""


PROVIDERS = {
    "claude": Provider(
        claude.Claude,
        claude.credential,
        claude.FLAGS,
        "claude --version && claude --help && { CLAUDE_CODE_OAUTH_TOKEN=none claude auth status; true; }",
        r'"authMethod": *"oauth_token"',
    ),
    "codex": Provider(
        codex.Codex, codex_auth.credential, codex.FLAGS, "codex --version 2>/dev/null && codex exec --help"
    ),
}
