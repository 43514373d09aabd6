"""Renders the prompt templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.task import Task
from subsched_dagster.text import fenced
from subsched_dagster.workspace import notes

_TEMPLATES = Environment(
    loader=PackageLoader("subsched_dagster.agents", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["fenced"] = fenced


def implementation_prompt(task: Task, settings: Settings, base_name: str, handoff: str | None) -> str:
    return _TEMPLATES.get_template("implementation.md.j2").render(
        task=task,
        base=base_name,
        commands=settings.verification.commands,
        handoff=handoff,
        sections=notes.HANDOFF_SECTIONS,
        task_path=notes.task_path(task.key),
        handoff_path=notes.handoff_path(task.key),
        checkpoint_path=notes.checkpoint_path(task.key),
    )
