"""The jobs with which a person queues, pauses, cancels and approves from the UI. Each calls one operation."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from dagster import Field as ConfigField
from dagster import JobDefinition, OpExecutionContext, in_process_executor, job, op
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from subsched_dagster.defs.endings import fail
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.operations import control
from subsched_dagster.operations.queue_requests import queue_by_words
from subsched_dagster.project import Project
from subsched_dagster.text import printable


class Form(BaseModel):
    """A job's fields, which take plain values. Those of Dagster's `Config` would also resolve `{env: NAME}`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def config_schema(cls) -> dict[str, ConfigField]:
        # Dagster has no type for "a text or a number", and `task: 42` is what people write.
        fields = cls.model_fields.items()
        return {name: ConfigField(Any, is_required=True, description=field.description) for name, field in fields}

    @classmethod
    def filled(cls, config: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(config)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            hint = " YAML reads all that follows a # as a comment." if config[name] is None else ""
            raise InvalidInput(
                f"{name} is not filled in as it must be. {cls.model_fields[name].description}{hint}"
            ) from None


class TaskForm(Form):
    task: str = Field(description="An issue's number, or a manifest task's id.")

    @property
    def key(self) -> str:
        return self.task.strip().removeprefix("#")


class PickForm(TaskForm):
    slot: int = Field(description="The winner. The task's partition of the `competition` asset compares the slots.")


class NoteForm(TaskForm):
    note: str = Field(description="Your answer or instruction. The agent sees it.")


class IssuesForm(Form):
    issues: str = Field(description='Such as "#7 and #9", "issues labelled backend" or "all open issues".')


_Act = Callable[[Project, Any], str]
_JOBS: dict[str, tuple[str, type[Form], _Act]] = {
    "queue": (
        "Queues issues. They start under a grant that selects them.",
        IssuesForm,
        lambda project, form: queue_by_words(project, form.issues),
    ),
    "pause": ("Starts nothing more. Running work goes on.", Form, lambda project, _: control.pause(project)),
    "resume": ("Ends a pause.", Form, lambda project, _: control.resume(project)),
    "cancel": ("Stops a task, and keeps its work.", TaskForm, lambda project, form: control.cancel(project, form.key)),
    "uncancel": ("Queues a cancelled task again.", TaskForm, lambda project, form: control.uncancel(project, form.key)),
    "resolve": (
        "Queues a task that needs a human again.",
        NoteForm,
        lambda project, form: control.resolve(project, form.key, form.note),
    ),
    "approve": (
        "Approves a task's plan, protected change or outsider's text.",
        TaskForm,
        lambda project, form: control.approve(project, form.key),
    ),
    "pick": (
        "Chooses the winner of a task's competition.",
        PickForm,
        lambda project, form: control.pick(project, form.key, form.slot),
    ),
}


def operator_jobs(names: Names) -> list[JobDefinition]:
    def define(name: str, description: str, form: type[Form], act: _Act) -> JobDefinition:
        @op(name=names.of(f"{name}_task"), config_schema=form.config_schema())
        def operation(context: OpExecutionContext, subsched: SubschedResource) -> None:
            try:
                context.log.info(printable(act(subsched.project(names.project), form.filled(context.op_config))))
                return
            except SubschedError as error:
                refusal = str(error)
            fail(refusal)

        @job(name=names.of(name), description=description, executor_def=in_process_executor)
        def wrapper() -> None:
            operation()

        return wrapper

    return [define(name, *definition) for name, definition in _JOBS.items()]
