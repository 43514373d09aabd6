"""The one table of stages. The itinerary, Dagster's assets, the progress and the docs' diagram derive from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.status import Status


class Stage(StrEnum):
    """A stage's name. Its place in the order is its row's place in `STAGES`."""

    PLAN = "plan"
    PLAN_REVIEW = "plan_review"
    IMPLEMENTATION = "implementation"
    REVISION = "revision"
    VERIFICATION = "verification"
    PR_REVIEW = "pr_review"
    PULL_REQUEST = "pull_request"
    MERGE = "merge"

    @property
    def role(self) -> str:
        """Its name in the settings and in `SUBSCHED_STAGE`."""
        return "planning" if self is Stage.PLAN else self.value


COMPLETE = None
"""What stands for the next stage of a task that has none left."""


@dataclass(frozen=True)
class StageRow:
    description: str
    by: Literal["agent", "reviewer", "subsched", "train"]
    """Who does the work. A reviewer is an agent that may change nothing."""
    progress: int
    """The percentage of a task that is done when this stage is next."""
    waiting: Status
    running: Status
    leads_to: Mapping[Stage | None, str]
    """Where its result can take the task, and why. Where that stage is off, the task goes to the next that is on."""
    is_on: Callable[[Settings], bool] | None = None
    """For a stage that the settings can switch off."""
    on_request: bool = False
    """No pass goes on to it: something has to send the task there."""

    @property
    def optional(self) -> bool:
        return self.on_request or self.is_on is not None


STAGES: Mapping[Stage, StageRow] = {
    Stage.PLAN: StageRow(
        "An agent writes a plan, and commits nothing.",
        by="agent",
        progress=0,
        waiting=Status.READY,
        running=Status.PLANNING,
        leads_to={Stage.PLAN_REVIEW: "planned", Stage.MERGE: "it has a pull request already"},
        is_on=lambda settings: settings.workflow.plans,
    ),
    Stage.PLAN_REVIEW: StageRow(
        "Another agent approves the plan, or sends it back.",
        by="reviewer",
        progress=10,
        waiting=Status.PLAN_REVIEW,
        running=Status.PLAN_REVIEW,
        leads_to={Stage.IMPLEMENTATION: "approved", Stage.PLAN: "changes requested"},
        is_on=lambda settings: settings.workflow.reviews_plans,
    ),
    Stage.IMPLEMENTATION: StageRow(
        "An agent, or a shell command, works in the task's own workspace.",
        by="agent",
        progress=20,
        waiting=Status.READY,
        running=Status.IN_PROGRESS,
        leads_to={
            Stage.VERIFICATION: "done",
            Stage.REVISION: "conflict",
            Stage.MERGE: "it has a pull request already",
            COMPLETE: "a command changed nothing, or it only added tasks",
        },
    ),
    Stage.REVISION: StageRow(
        "An agent acts on a review, failed CI or a conflict.",
        by="agent",
        progress=50,
        waiting=Status.REVISING,
        running=Status.REVISING,
        leads_to={Stage.VERIFICATION: "done", COMPLETE: "it only added tasks"},
        on_request=True,
    ),
    Stage.VERIFICATION: StageRow(
        "The work is rebased on the fetched base, and gated in a clean checkout.",
        by="subsched",
        progress=60,
        waiting=Status.READY,
        running=Status.VERIFYING,
        leads_to={
            Stage.PR_REVIEW: "the gate passes",
            Stage.IMPLEMENTATION: "the gate fails, or the verdict sends it back",
            Stage.REVISION: "conflict",
            COMPLETE: "the base has the change",
        },
    ),
    Stage.PR_REVIEW: StageRow(
        "Another agent reviews the gated change, before it is published.",
        by="reviewer",
        progress=75,
        waiting=Status.PR_REVIEW,
        running=Status.PR_REVIEW,
        leads_to={Stage.PULL_REQUEST: "approved", Stage.REVISION: "changes requested"},
        is_on=lambda settings: settings.execution.pr_review_enabled,
    ),
    Stage.PULL_REQUEST: StageRow(
        "The gated commit is pushed: to a pull request, or to the integration branch.",
        by="subsched",
        progress=90,
        waiting=Status.PR_READY,
        running=Status.PR_READY,
        leads_to={
            Stage.MERGE: "opened, or the integration branch has moved",
            Stage.VERIFICATION: "the base has moved",
            Stage.IMPLEMENTATION: "the issue was corrected",
            Stage.REVISION: "the issue was corrected",
            COMPLETE: "delivered to the branch",
        },
    ),
    Stage.MERGE: StageRow(
        "The work is in the base: a train has gated and merged it, or a person has merged it.",
        by="train",
        progress=100,
        waiting=Status.READY_FOR_REVIEW,
        running=Status.READY_FOR_REVIEW,
        leads_to={
            COMPLETE: "merged",
            Stage.REVISION: "comments, failed CI, or a clash",
            Stage.VERIFICATION: "it cannot be merged, or its stack has changed",
            Stage.IMPLEMENTATION: "the branch beneath it is gone, and no work is kept here",
        },
    ),
}
PASS_STAGES = tuple(stage for stage, row in STAGES.items() if row.by != "train")
"""The stages that a pass runs, in order."""
REVIEWS = tuple(stage for stage, row in STAGES.items() if row.by == "reviewer")
AGENT_STAGES = tuple(stage for stage, row in STAGES.items() if row.by in ("agent", "reviewer"))


def stages_before(stage: Stage) -> list[Stage]:
    """Return the stages that can come directly before this one: back to the last that is never left out."""
    before: list[Stage] = []
    for other, row in STAGES.items():
        if other is stage:
            break
        before = [*before, other] if row.optional else [other]
    return before


def progress_at(stage: Stage | None) -> int:
    return STAGES[stage].progress if stage else 100
