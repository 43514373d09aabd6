"""Renders the prompt templates."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import fenced
from subsched_dagster.workspace import notes

_TEMPLATES = Environment(
    loader=PackageLoader("subsched_dagster.agents", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["fenced"] = fenced


def render_prompt(
    task: Task,
    settings: Settings,
    base_name: str,
    handoff: str | None = None,
    *,
    judging: bool = False,
    pictures: Sequence[str] = (),
    template: str = "",
) -> str:
    """Return the prompt for the task's stage, or for the judge of a competition.

    A revision has the implementation's prompt, with the feedback that asked for it. `pictures` has a line on each
    picture in the task's text, and `template` is the repository's for a pull request.
    """
    stage = Stage.IMPLEMENTATION if task.stage is Stage.REVISION else task.stage
    return _TEMPLATES.get_template("judge.md.j2" if judging else f"{stage}.md.j2").render(
        task=task,
        base=base_name,
        commands=settings.verification.gate_steps,
        services=settings.verification.services,
        protected=settings.protected_paths,
        handoff=handoff,
        pictures=pictures,
        template=template,
        sections=notes.HANDOFF_SECTIONS,
        task_path=notes.task_path(task.key),
        plan_path=notes.plan_path(task.key),
        handoff_path=notes.handoff_path(task.key),
        checkpoint_path=notes.checkpoint_path(task.key),
    )
