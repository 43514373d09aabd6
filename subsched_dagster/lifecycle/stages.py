"""The stages."""

from enum import StrEnum


class Stage(StrEnum):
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


PASS_STAGES = tuple(stage for stage in Stage if stage is not Stage.MERGE)


REVIEWS = (Stage.PLAN_REVIEW, Stage.PR_REVIEW)


_BY_AGENT = (Stage.PLAN, Stage.IMPLEMENTATION, Stage.REVISION, *REVIEWS)
