"""Finds where `subsched checkout` keeps its copy of a task's work."""

from pathlib import Path

from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project


def copy_path(project: Project, task: Task, slot: int | None = None) -> Path:
    path = project.checkout.worktrees / (f"{task.slug}-slot-{slot}" if slot else task.slug)
    return path.with_name(f"{path.name}.copy") if is_inherited(project, path) else path


def is_inherited(project: Project, folder: Path) -> bool:
    """A worktree of agent-scheduler's. An agent could write all of it, so git never runs there."""
    return (project.folder / "imported" / folder.name).exists()
