"""`subsched login`. Its operation is imported late, because it loads the Docker SDK, which `status` must not."""

import sys
from enum import StrEnum
from getpass import getpass
from typing import Annotated

from typer import Argument, Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.errors import InvalidInput


class Provider(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"


def login(
    context: Context,
    agent: Annotated[Provider, Argument(help="Whose subscription to log in to.")],
    stdin: Annotated[
        bool, Option("--stdin", help="Read Claude's token, or Codex's auth.json, from standard input instead.")
    ] = False,
) -> None:
    """Fill an agent's auth folder through its provider's own login."""
    from subsched_dagster.operations.onboarding.login import import_login, log_in
    from subsched_dagster.operations.onboarding.login_flows import Person

    project = options.project_here(context)
    if stdin:
        path = import_login(project, agent.value, lambda limit: _piped(agent, limit), say)
    else:
        path = log_in(project, agent.value, Person(say, _ask))
    say(f"Saved {agent.value}'s login as {path}")
    say("Next: subsched doctor", "bold")


def _ask(question: str) -> str:
    try:
        return input(question)
    except EOFError:
        raise InvalidInput("standard input ended before a code was given; to pipe in a token, pass --stdin") from None


def _piped(agent: Provider, limit: int) -> bytes:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.read(limit)
    if agent is Provider.CODEX:  # a terminal would show it, and cut its long lines
        raise InvalidInput("give the file as input: subsched login codex --stdin < auth.json")
    try:
        return getpass("Paste the token (it is not shown): ").encode(errors="replace")
    except EOFError:
        return b""
