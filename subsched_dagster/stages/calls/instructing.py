"""Shows a built-in agent the repository's instructions as the base commit has them, for the length of a call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from subsched_dagster.agents.instructions.briefing import Briefing
from subsched_dagster.agents.instructions.source import Source
from subsched_dagster.agents.providers import PROVIDERS
from subsched_dagster.forges.base import BASE_REF, Base
from subsched_dagster.sandbox.base import Command
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import files
from subsched_dagster.workspace.tree import Tree


@contextmanager
def instructed(context: Context, command: Command, base: Base) -> Iterator[Command]:
    """Yield the command with the instructions added. They are mounted outside its workspace."""
    project, name = context.project, context.claim.agent
    if name is None or name not in PROVIDERS:
        yield command
        return
    briefing = Briefing(Source(Tree(project.repository.git, _merged_part(context, base))), command.workspace)
    PROVIDERS[name].brief(briefing, project.settings.agents[name])
    for note in briefing.notes:
        context.journal.say(note)
    folder = context.workspace.path.with_suffix(".instructions")
    files.remove(folder)  # a killed call's
    try:
        yield replace(
            command, argv=(*command.argv, *briefing.arguments), shown={**command.shown, **briefing.write(folder)}
        )
    finally:
        files.remove(folder)


def _merged_part(context: Context, base: Base) -> str | None:
    """Return the base commit, less the open pull requests that it may be stacked on: those are agents' work too."""
    if base.stack or context.task.stack:
        return context.project.repository.fork_point(base.commit, BASE_REF)
    return base.commit
