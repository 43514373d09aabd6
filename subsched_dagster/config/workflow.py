"""The `workflow` section of `subsched.yaml`."""

from typing import Literal, Self

from pydantic import model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import Positive, Section


class Stages(Section):
    planning: bool = True
    """In multi-stage mode, an agent writes a plan first."""
    plan_review: bool = True
    """In multi-stage mode, another agent reviews that plan."""


class Limits(Section):
    max_plan_revisions: Positive = 2
    """The rejection of a plan at which a person is asked."""


class Workflow(Section):
    mode: Literal["standard", "multi-stage"] = "standard"
    """Whether the `stages` come before implementation."""
    stages: Stages = Stages()
    limits: Limits = Limits()
    plan_approval: Literal["agent", "human"] = "agent"
    """With `human`, a plan also waits for `subsched approve`."""

    @property
    def plans(self) -> bool:
        return self.mode == "multi-stage" and self.stages.planning

    @property
    def reviews_plans(self) -> bool:
        return self.plans and self.stages.plan_review

    @model_validator(mode="after")
    def _has_a_plan_to_approve(self) -> Self:
        if self.plan_approval == "human" and not self.plans:
            raise Misfit(["plan_approval"], "would be ignored without a plan; set mode: multi-stage")
        return self
