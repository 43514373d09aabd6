"""The `verification` section of `subsched.yaml`: the gate, its setup and its services."""

import re
import shlex
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import PlainCommand, RepositoryPath, Seconds, Section, Text, listed, matching

MAX_SERVICES = 10


def _folder(path: str) -> str:
    if path != "**" and re.search(r"[*?]", path):
        raise ValueError("expected one folder of the repository, such as backend")
    return "" if path == "**" else path.rstrip("/")  # the first is the root


def _plain_glob(pattern: str) -> str:
    """Refuse what CI's path filters know and these do not. It would match nothing, and so turn the command off."""
    if pattern.startswith("!") or re.search(r"\{.*,.*\}|[@+!]\(", pattern):
        raise ValueError("only *, ** and ? are special here; list each pattern that should run the command")
    return pattern


def _not_the_sandboxes(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if re.fullmatch("PATH|HOME|(HTTPS?|NO)_PROXY|(https?|no)_proxy|SUBSCHED_.*", name):
            raise Misfit([name], f"the sandbox sets this itself; for one command, write: sh -c '{name}=... COMMAND'")
    return variables


_Variables = dict[Annotated[str, matching(r"[A-Za-z_][\w.-]{0,127}", "a variable's name, such as APP_ENV")], Text]
Environment = Annotated[_Variables, AfterValidator(_not_the_sandboxes)]
ServiceName = Annotated[str, matching(r"(?!localhost$)[a-z][a-z0-9_-]{0,39}", "a host name in lower case, such as db")]


class Step(Section):
    """A command of the gate or of its setup, with where and when it runs."""

    run: PlainCommand
    """The command, which has no shell."""
    directory: Annotated[RepositoryPath, AfterValidator(_folder)] | None = None
    """The folder that it runs in; by default the repository's root."""
    env: Environment = Field(default_factory=dict)
    """Its own variables, on top of `verification.env`."""
    paths: Annotated[tuple[Annotated[RepositoryPath, AfterValidator(_plain_glob)], ...], BeforeValidator(listed)] = ()
    """It runs only for a change to one of these files, folders or globs."""

    def __str__(self) -> str:
        """Return it as a person would type it at the repository's root."""
        words = [f"cd {shlex.quote(self.directory)} &&"] if self.directory else []
        return " ".join([*words, *(f"{name}={shlex.quote(value)}" for name, value in self.env.items()), self.run])


class Service(Section):
    """A server that the tests need, such as a database."""

    image: Annotated[str, matching(r"[a-z0-9][\w./:@-]{0,254}", "an image, such as postgres:17")]
    env: _Variables = Field(default_factory=dict)
    """Its variables."""
    command: PlainCommand | None = None
    """Its arguments, in place of the image's own."""
    ready: PlainCommand | None = None
    """Succeeds inside it once it can be used. Without one, it is ready as soon as it listens."""


_Line = Annotated[
    Annotated[PlainCommand, Tag("[line]")] | Annotated[Step, Tag("[step]")],
    Discriminator(lambda value: "[step]" if _is_step(value) else "[line]"),
]


def _is_step(value: object) -> bool:
    # A line with `: ` in it is a section too, by a slip of the quotes. Its key then has a space.
    return isinstance(value, Step) or (isinstance(value, dict) and not any(" " in str(key) for key in value))


class Verification(Section):
    commands: Annotated[tuple[_Line, ...], Field(min_length=1)] = ("pytest", "ruff check .")
    """The gate. Run in order, without a shell, until one fails."""
    setup: Annotated[tuple[_Line, ...], BeforeValidator(listed)] = ()
    """Installs dependencies, before the gate and before an agent. It may reach `isolation.allow_hosts`."""
    env: Environment = Field(default_factory=dict)
    """Variables for the setup, the gate and the agents. Agents can read them, so they are no place for a secret."""
    services: Annotated[dict[ServiceName, Service], Field(max_length=MAX_SERVICES)] = Field(default_factory=dict)
    """Started afresh for each gate and each agent call, and reached on localhost or by name."""
    timeout_seconds: Seconds = 900
    """Time for one command."""
    reports: Annotated[tuple[RepositoryPath, ...], BeforeValidator(listed)] = ()
    """The JUnit XML files that the gate writes, as globs. pytest needs none."""
    on_weakened: Literal["draft", "hold"] = "draft"
    """What a change that still weakens the tests gets: a draft pull request, or a wait for approval."""
    require_proof: bool = False
    """Send a change to the code back once if no test fails without it."""

    @model_validator(mode="after")
    def _all_of_the_setup_runs(self) -> Self:
        for place, step in enumerate(self.setup_steps):
            if step.paths:
                raise Misfit(["setup", place, "paths"], "would be ignored, as an agent needs all of the setup")
        return self

    @property
    def gate_steps(self) -> tuple[Step, ...]:
        return _as_steps(self.commands)

    @property
    def setup_steps(self) -> tuple[Step, ...]:
        return _as_steps(self.setup)


def _as_steps(lines: Iterable[str | Step]) -> tuple[Step, ...]:
    return tuple(line if isinstance(line, Step) else Step.model_construct(run=line) for line in lines)
