"""What a stage is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from subsched_dagster.forges.base import Destination
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project, destination_of
from subsched_dagster.sandbox.base import Sandbox, owner_of
from subsched_dagster.sandbox.telling import TellingSandbox
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.stages.runner.claim import HeldClaim
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.workspace.clone import Workspace


class Link(str):
    """A fact that is a URL."""


class Verbatim(str):
    """A fact that is untrusted text of several lines."""


@dataclass(frozen=True)
class Table:
    """A fact that is rows of untrusted text, each by column."""

    rows: Sequence[Mapping[str, str]]


Facts = Mapping[str, str | int | float | Table | None]


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    facts: Facts


@dataclass(frozen=True)
class Result:
    move: Step
    """Applied to the task as it is stored when the stage ends."""
    facts: Facts | None = None
    """Given only if the stage produced what it is for."""
    checks: list[Check] = field(default_factory=list)
    symptom: str | None = None
    """How the task failed, to be compared with how others do."""
    pause: Pause | None = None
    spends_runtime: bool = True
    broke_off: bool = False
    cut_off: bool = False
    """The agent spent quota, and was then refused, by no quota limit, with nothing done."""
    candidates: Facts | None = None
    """A competition's, to be shown whether or not there is a winner."""


@dataclass(frozen=True)
class Context:
    project: Project
    claim: HeldClaim
    journal: Journal

    @property
    def task(self) -> Task:
        return self.claim.task

    @property
    def destination(self) -> Destination:
        return destination_of(self.project, self.task)

    @property
    def sandbox(self) -> Sandbox:
        return TellingSandbox(self.project.sandbox, self.journal.say)

    @property
    def workspace(self) -> Workspace:
        return self.project.workspace(self.task.key, self.claim.slot)

    @property
    def owner(self) -> str:
        return owner_of(self.project.name, self.task.key)
