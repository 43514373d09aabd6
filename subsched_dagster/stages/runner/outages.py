"""Decides whether an outage delays the whole project, or only the task that keeps meeting it."""

from datetime import UTC, datetime

from subsched_dagster.errors import FORGE, InvalidInput, Outage, full_disk, is_disk_full
from subsched_dagster.lifecycle import moves, recovery
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.store.outages import record_outage

SHARED_DELAYS = 2
"""How often in a row one task's trouble may delay the others."""


def as_outage(error: Exception) -> Outage | None:
    if isinstance(error, Outage):
        return error
    if isinstance(error, InvalidInput):  # the settings have been broken since the pass began
        return Outage("repository", str(error), lasting=True)
    if is_disk_full(error):
        return Outage("disk", "the disk is full")
    return None


def delay(project: Project, task: Task, outage: Outage, *, suspect: bool = False) -> Step:
    """Record an outage that a task has met, and return that task's move. A `suspect` one may be its own at once."""
    if (suspect or task.counters.delays >= SHARED_DELAYS) and _spares_others(project, task, outage):
        return lambda task: recovery.delayed_alone(task, str(outage), datetime.now(UTC))
    record_outage(project.store, project.name, outage)
    return lambda task: moves.delayed(task, str(outage))


def _spares_others(project: Project, task: Task, outage: Outage) -> bool:
    if outage.service == "disk":
        return not full_disk(project.home.path)
    return task.is_issue and outage.service == FORGE and project.forge.is_isolated(outage)
