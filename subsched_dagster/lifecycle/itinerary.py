"""Picks the stages that one task goes through, from the table and the settings."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.stages import PASS_STAGES, STAGES, Stage
from subsched_dagster.lifecycle.task import Task


def is_on(stage: Stage, task: Task, settings: Settings) -> bool:
    if stage is Stage.PULL_REQUEST:
        return not task.is_issue or settings.forge.completion.create_pr
    # A shell task is never planned or reviewed.
    switch = STAGES[stage].is_on
    return switch is None or (task.spec.command is None and switch(settings))


def stages_after(stage: Stage, task: Task, settings: Settings) -> tuple[Stage, ...]:
    """Return the stages that a pass goes on to from this one, if each succeeds."""
    later = PASS_STAGES[PASS_STAGES.index(stage) + 1 :]
    return tuple(each for each in later if not STAGES[each].on_request and is_on(each, task, settings))


def stages_ahead(task: Task, settings: Settings) -> tuple[Stage, ...]:
    """Return the stages of the task's next pass."""
    return (task.stage, *stages_after(task.stage, task, settings)) if task.stage in PASS_STAGES else ()


def staged(task: Task, settings: Settings) -> Task:
    """Return the task at the stage that the settings call for. They may have changed since it was stored."""
    stage = task.stage
    if stage is Stage.IMPLEMENTATION and not task.begun and is_on(Stage.PLAN, task, settings):
        stage = Stage.PLAN
    elif stage in (Stage.PLAN, Stage.PLAN_REVIEW) and not is_on(stage, task, settings):
        # A plan comes to its human approval only by way of the review that it was waiting for.
        awaits_person = settings.workflow.plan_approval == "human" and is_on(Stage.PLAN, task, settings)
        stage = stage if awaits_person else Stage.IMPLEMENTATION
    elif stage and STAGES[stage].is_on and not is_on(stage, task, settings):
        stage = next(iter(stages_after(stage, task, settings)), Stage.VERIFICATION)  # with none left, the gate ends it
    elif stage is Stage.PULL_REQUEST and not task.reviewed and is_on(Stage.PR_REVIEW, task, settings):
        stage = Stage.PR_REVIEW
    return task if stage is task.stage else task.but(stage=stage)
