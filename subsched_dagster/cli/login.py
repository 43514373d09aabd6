"""`subsched login`. Its operation is imported late, because it loads the Docker SDK, which other commands must not."""

import sys
from enum import StrEnum
from getpass import getpass
from typing import Annotated

from typer import Argument, Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.errors import InvalidInput

ProviderName = StrEnum("ProviderName", list(BUILT_IN))  # type: ignore[misc]


def login(
    context: Context,
    agent: Annotated[ProviderName, Argument(help="Whose subscription to log in to.")],
    stdin: Annotated[
        bool, Option("--stdin", help="Read the provider's token or login file from standard input instead.")
    ] = False,
) -> None:
    """Fill an agent's auth folder through its provider's own login."""
    from subsched_dagster.agents.subscription import Person
    from subsched_dagster.operations.onboarding.login import import_login, log_in

    project, name = options.project_here(context), str(agent)
    if stdin:
        path = import_login(project, name, lambda limit: _piped(name, limit), say)
    else:
        path = log_in(project, name, Person(say, _ask))
    say(f"Saved {name}'s login as {path}")
    say("Next: subsched doctor", "bold")


def _ask(question: str) -> str:
    try:
        return input(question)
    except EOFError:
        raise InvalidInput("standard input ended before a code was given; to pipe in a token, pass --stdin") from None


def _piped(agent: str, limit: int) -> bytes:
    """Read a login from standard input, or from a hidden prompt if that is a terminal."""
    from subsched_dagster.agents.providers import PROVIDERS

    if not sys.stdin.isatty():
        return sys.stdin.buffer.read(limit)
    if not PROVIDERS[agent].login_is_one_line:  # a terminal would show it, and cut its long lines
        raise InvalidInput(f"give the file as input: subsched login {agent} --stdin < {PROVIDERS[agent].login_file}")
    try:
        return getpass("Paste the token (it is not shown): ").encode(errors="replace")
    except EOFError:
        return b""
