"""The `competition` section of `subsched.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import Integer, Label, PlainCommand, RepositoryPath, Section

MIN_VOTERS, MAX_SLOTS = 3, 8
Strategy = Annotated[
    Literal["test_pass_rate", "lint_score", "llm_review", "voting", "human", "first_success"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]


def check_voters(strategy: Strategy | None, slots: int | None) -> None:
    if strategy == "voting" and slots is not None and slots < MIN_VOTERS:
        raise Misfit(["slots"], f"voting needs at least {MIN_VOTERS} slots")


class Competition(Section):
    label: Label = "ai-compete"
    """An issue with this label is implemented several times, and the best is kept."""
    slots: Annotated[Integer, Field(ge=2, le=MAX_SLOTS)] | None = None
    """Candidates for a task: by default 2, and 3 for `voting`."""
    winner_selection: Strategy = "test_pass_rate"
    """How the winner is chosen."""
    junit_report: RepositoryPath = "**/*.xml"
    """Where the gate's commands write JUnit reports, for `test_pass_rate`."""
    lint_command: PlainCommand | None = None
    """The linter for `lint_score`; by default the gate's own output is counted."""

    @model_validator(mode="after")
    def _can_vote(self) -> Self:
        check_voters(self.winner_selection, self.slots)
        return self
