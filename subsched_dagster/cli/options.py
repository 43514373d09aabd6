"""Options and arguments that several commands share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Context, Option

from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home

if TYPE_CHECKING:
    from subsched_dagster.project import Project

DEFAULT_POLL_SECONDS = 30
"""A grant's own default, repeated because `--help` shows it and must not load the models."""


def task_key(typed: str) -> str:
    """Return the key of the task that a person typed: "#042" is "42"."""
    key = typed.strip().removeprefix("#")
    if not key.lstrip("-").isdecimal():
        return key
    if int(key) < 1:
        raise BadParameter("an issue's number is at least 1")
    return str(int(key))


Key = Annotated[str, Argument(metavar="KEY", parser=task_key, help="An issue's number, or a manifest task's id.")]
Query = Annotated[str | None, Argument(help='A selection in words, such as "all open issues except #7".')]
Config = Annotated[Path | None, Option(help="The settings file, instead of the repository's subsched.yaml.")]
Repo = Annotated[str | None, Option(help="The repository on the forge, as owner/name.")]
Labels = Annotated[str | None, Option("--label", help="Select the issues that have all these labels: a,b.")]
Issues = Annotated[str | None, Option(help="Select these issues: 1,2 or all-open.")]
Manifest = Annotated[Path | None, Option(help="Take the tasks from this JSON or YAML file.")]
Native = Annotated[bool, Option("--allow-native", help="Let agents and commands run unattended.")]
Billing = Annotated[
    bool, Option("--subscription-billing-verified", help="You have checked that no login can be billed per token.")
]
AllowMerge = Annotated[
    bool, Option("--allow-merge", help="Merge what merge.when allows, and what the board or a comment asks for.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
PollSeconds = Annotated[int, Option(min=1, max=300, help="How often to read the forge.")]
Port = Annotated[int, Option(min=1, max=65535, help="The port of the board and of Dagster's UI.")]
Host = Annotated[str, Option(help="The address to listen on. Any but loopback needs --login.")]
Login = Annotated[bool, Option("--login", help="Put the board and Dagster's UI behind a sign-in, and print a link.")]
Url = Annotated[str | None, Option(help="For the sign-in link: the address that browsers use, such as a TLS proxy's.")]


def directory(context: Context) -> Path:
    """Return the directory that `--repository` names, or else the current one."""
    chosen: Path = context.obj
    return chosen


def project_here(context: Context, config: Path | None = None, repo: str | None = None) -> "Project":
    """Open the project in the command's directory. The first use registers it."""
    from subsched_dagster.operations.projects import open_project

    return open_project(Home.locate(), directory(context), config=config, repo=repo)


def collect_rarely() -> None:
    """Put off garbage collection, for a command that loads the whole queue once and then exits."""
    gc.set_threshold(1_000_000)


@contextmanager
def failing_with_1() -> Iterator[None]:
    """Make bad settings exit with 1 instead of 2, for the commands whose contract has no code 2."""
    try:
        yield
    except InvalidInput as error:
        raise SubschedError(str(error)) from None
