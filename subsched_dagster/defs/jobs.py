"""The jobs with which a person queues, pauses, cancels and approves from the UI. Each calls one operation."""

from collections.abc import Callable
from typing import Any

from dagster import Failure, JobDefinition, OpExecutionContext, in_process_executor, job, op
from dagster import Field as ConfigField
from pydantic import BaseModel, Field

from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.operations import control
from subsched_dagster.operations.query import read_query
from subsched_dagster.operations.queueing import queue_issues
from subsched_dagster.project import Project
from subsched_dagster.text import printable
from subsched_dagster.views.watching import selected_views


class Form(BaseModel):
    """A job's fields, which take plain values. Those of Dagster's `Config` would also resolve `{env: NAME}`."""

    @classmethod
    def config_schema(cls) -> dict[str, ConfigField]:
        fields = cls.model_fields.items()
        return {name: ConfigField(field.annotation, description=field.description) for name, field in fields}


class TaskForm(Form):
    task: str = Field(description="An issue's number in quotes, or a manifest task's id.")

    @property
    def key(self) -> str:
        return self.task.strip().removeprefix("#")


class PickForm(TaskForm):
    slot: int = Field(description="The winner. The task's partition of the `competition` asset compares the slots.")


class NoteForm(TaskForm):
    note: str = Field(description="Your answer or instruction. The agent sees it.")


class IssuesForm(Form):
    issues: str = Field(description='Such as "#7 and #9", "issues labelled backend" or "all open issues".')


def _queue(project: Project, form: IssuesForm) -> str:
    reading = read_query(form.issues, project.settings.forge.include_labels)
    if reading.repo or not (selection := reading.selection):
        raise InvalidInput("name issues of this project's own repository, without the repository")
    notices = queue_issues(project, selection, revive=True)
    views = selected_views(project.situation(), selection)
    return "\n".join([*notices, *(f"{each.task.name} is {each.status}: {each.reason or 'ready'}" for each in views)])


_Act = Callable[[Project, Any], str | None]
_JOBS: dict[str, tuple[str, type[Form], _Act]] = {
    "queue": ("Queues issues. They start under a grant that selects them.", IssuesForm, _queue),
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
                said = act(subsched.project(names.project), form(**context.op_config))
                context.log.info(printable(said or "Done."))
            except SubschedError as error:
                raise Failure(str(error), allow_retries=False) from None

        @job(name=names.of(name), description=description, executor_def=in_process_executor)
        def wrapper() -> None:
            operation()

        return wrapper

    return [define(name, *definition) for name, definition in _JOBS.items()]
