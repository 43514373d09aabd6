"""What a person can do from the UI besides launching a stage."""

from dagster import Config, JobDefinition, OpExecutionContext, job, op
from pydantic import Field

from subsched_dagster.defs.names import Names
from subsched_dagster.home import Home
from subsched_dagster.operations import control
from subsched_dagster.project import Project


class Which(Config):
    task: str = Field(description="An issue's number, or a manifest task's id.")


def approve_job(home: Home, names: Names) -> JobDefinition:
    @op(name=names.of("approve_task"))
    def approve(context: OpExecutionContext, config: Which) -> None:
        control.approve(Project.named(home, names.project), config.task.strip().removeprefix("#"))
        context.log.info(f"{config.task} is approved.")

    @job(name=names.of("approve"), description="Approves a task's plan, protected change or outsider's text.")
    def approval() -> None:
        approve()

    return approval
