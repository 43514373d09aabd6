"""What a person can do from the UI besides launching a stage. Each job is one operation."""

from collections.abc import Callable
from typing import Any

from dagster import Config, Failure, JobDefinition, OpExecutionContext, job, op
from pydantic import Field

from subsched_dagster.defs.names import Names
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.operations import control
from subsched_dagster.project import Project


class Which(Config):
    task: str = Field(description="An issue's number in quotes, or a manifest task's id.")

    @property
    def key(self) -> str:
        return self.task.strip().removeprefix("#")


class Pick(Which):
    slot: int = Field(description="The winner. The task's partition of the `competition` asset compares the slots.")


def operator_jobs(home: Home, names: Names) -> list[JobDefinition]:
    def define(name: str, description: str, form: type[Config], act: Callable[[Project, Any], object]) -> JobDefinition:
        @op(name=names.of(f"{name}_task"), config_schema=form.to_config_schema().as_field())
        def operation(context: OpExecutionContext) -> None:
            try:
                act(Project.named(home, names.project), form(**context.op_config))
            except SubschedError as error:
                raise Failure(str(error), allow_retries=False) from None

        @job(name=names.of(name), description=description)
        def wrapper() -> None:
            operation()

        return wrapper

    return [
        define(
            "approve",
            "Approves a task's plan, protected change or outsider's text.",
            Which,
            lambda project, form: control.approve(project, form.key),
        ),
        define(
            "pick",
            "Chooses the winner of a task's competition.",
            Pick,
            lambda project, form: control.pick(project, form.key, form.slot),
        ),
    ]
