"""Which stages a task goes through under the settings."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.stages import PASS_STAGES, Stage
from subsched_dagster.lifecycle.task import Task


def delivers(task: Task, settings: Settings) -> bool:
    return not task.is_issue or settings.forge.completion.create_pr


def is_on(stage: Stage, task: Task, settings: Settings) -> bool:
    by_agent = task.spec.command is None
    match stage:
        case Stage.PLAN:
            return by_agent and settings.workflow.plans
        case Stage.PLAN_REVIEW:
            return by_agent and settings.workflow.reviews_plans
        case Stage.PR_REVIEW:
            return by_agent and settings.execution.pr_review_enabled
        case Stage.PULL_REQUEST:
            return delivers(task, settings)
        case _:
            return True


def staged(task: Task, settings: Settings) -> Task:
    """The task at the stage that today's settings call for, which may have changed since it was stored."""
    stage = task.stage
    if stage is Stage.IMPLEMENTATION and not task.begun and is_on(Stage.PLAN, task, settings):
        stage = Stage.PLAN
    elif stage in (Stage.PLAN, Stage.PLAN_REVIEW) and not is_on(stage, task, settings):
        # A plan comes to its human approval only by way of the review that it was waiting for.
        awaits_person = settings.workflow.plan_approval == "human" and is_on(Stage.PLAN, task, settings)
        stage = stage if awaits_person else Stage.IMPLEMENTATION
    elif stage is Stage.PR_REVIEW and not is_on(stage, task, settings):
        stage = Stage.VERIFICATION if not delivers(task, settings) else Stage.PULL_REQUEST
    elif stage is Stage.PULL_REQUEST and not task.reviewed and is_on(Stage.PR_REVIEW, task, settings):
        stage = Stage.PR_REVIEW
    return task if stage is task.stage else task.but(stage=stage)


def stages_ahead(task: Task, settings: Settings) -> tuple[Stage, ...]:
    """One pass. A revision is never planned for; something has to ask for it."""
    if task.stage not in PASS_STAGES:
        return ()
    later = PASS_STAGES[PASS_STAGES.index(task.stage) + 1 :]
    return (task.stage, *(stage for stage in later if stage is not Stage.REVISION and is_on(stage, task, settings)))
