"""Frees the disk space that finished work takes."""

from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.operations.upkeep.pruning import Folder, prune_folders
from subsched_dagster.project import Project
from subsched_dagster.runtime.retention import Trimmed, trim


class Maintenance(BaseModel):
    dry_run: bool
    worktrees: list[Folder]
    history: Trimmed


def maintain(project: Project, *, dry_run: bool) -> Maintenance:
    worktrees = prune_folders(project, dry_run=dry_run)
    if not dry_run and project.repository.path.exists():
        project.repository.compact()
    try:
        history = trim(project.home, project.store, [project.name], dry_run=dry_run)
    except OSError as error:
        raise SubschedError(f"cannot trim the history: {error}") from None
    return Maintenance(dry_run=dry_run, worktrees=worktrees, history=history)
