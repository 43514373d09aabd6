"""Finds where `subsched checkout` keeps its copy of a task's work."""

from pathlib import Path

from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project


def copy_path(project: Project, task: Task, slot: int | None = None) -> Path:
    """Return the folder for the copy of a task's work, or of one slot's."""
    path = project.checkout.worktrees / (f"{task.slug}-slot-{slot}" if slot else task.slug)
    return path.with_name(f"{path.name}.copy") if is_inherited(project, path) else path


def is_inherited(project: Project, folder: Path) -> bool:
    """Return whether the folder is a worktree that agent-scheduler left.

    An agent could write all of it, so git never runs there.
    """
    return (project.folder / "imported" / folder.name).exists()
