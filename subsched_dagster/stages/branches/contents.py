"""Fetches the submodules and the Git LFS files that a task's commits point to."""

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace.sources import Missing


def fetch_for_base(context: Context, base: Base) -> bool:
    """Fetch the base's, and return whether it needs Git LFS. What the base lacks is no fault of a task's."""
    try:
        return context.project.repository.contents.fetch(context.destination.source, base.commit, base.commit)
    except Missing as error:
        raise Outage("repository", f"{base.name} cannot be checked out: {error}", lasting=True) from None


def fetch_for_work(context: Context, base: str, commit: str) -> None:
    """Fetch what can be had of unfinished work's. The gate insists on the rest."""
    try:
        context.project.repository.contents.fetch(context.destination.source, base, commit)
    except Missing as error:
        context.journal.say(f"Going on, although {error}")
