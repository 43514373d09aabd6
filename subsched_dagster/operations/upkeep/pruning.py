"""Removes the workspaces and copies whose work has been merged, and no others."""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.base import BASE_REF
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.checkout import COPIED
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.views.copies import is_inherited
from subsched_dagster.workspace import files, history
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import EXCLUDED, Repository

_UNMERGED = "it has work that was not merged"


class Folder(BaseModel):
    key: str
    path: Path
    kept_because: str | None
    """None if it was removed, or would be but for a dry run."""


def prune_folders(project: Project, *, dry_run: bool) -> list[Folder]:
    """Remove each complete task's folders that hold nothing unmerged, and report on all of its folders."""
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name)
    report = []
    for task in (task for task in tasks.values() if task.complete and not task.claim):
        for path, objection in _folders(project, task):
            try:
                reason = _undelivered(task, tasks) or objection()
            except SubschedError as error:
                reason = f"it cannot be checked: {error}"
            if not reason and not dry_run:
                try:
                    files.remove(path)
                except OSError as error:
                    raise SubschedError(f"cannot remove {path}: {error.strerror}") from None
            report.append(Folder(key=task.key, path=path, kept_because=reason))
    return report


def _folders(project: Project, task: Task) -> Iterator[tuple[Path, Callable[[], str | None]]]:
    """Yield each folder of a task, with a function that returns why it must be kept."""
    if (workspace := project.workspace(task.key).path).exists():
        yield workspace, partial(_work_in_workspace, project, task)
    names = [f"{task.slug}-slot-{each.slot}" for each in (task.contest.candidates if task.contest else ())]
    for copy in (project.checkout.worktrees / name for name in (task.slug, f"{task.slug}.copy", *names)):
        if copy.exists():
            yield copy, partial(_work_in_copy, project, task, copy)


def _undelivered(task: Task, tasks: Mapping[str, Task]) -> str | None:
    """Return why a complete task's work may not be in the base branch. None if it is."""
    if task.is_issue and not (task.pr and task.pr.state == "merged"):
        return "no pull request of its was merged"
    parents = (tasks[key] for key in task.stack if key in tasks)
    return next(
        (f"it was merged into {each.name}, which is not" for each in parents if _undelivered(each, tasks)), None
    )


def _work_in_workspace(project: Project, task: Task) -> str | None:
    """Return why a task's workspace must be kept. None if all its work was merged."""
    if not task.commits.seed:
        return "nothing records what it was cloned at"
    owner = f"{owner_of(project.name, task.key)}/prune"
    if (workspace := project.workspace(task.key)).has_side_work(project.sandbox, owner):
        return "it has a stash, or commits on another branch"
    work = workspace.snapshot(project.sandbox, owner, task, "Left in the workspace", "prune").tip
    return None if _is_merged(project.repository, task, work) else _UNMERGED


def _work_in_copy(project: Project, task: Task, copy: Path) -> str | None:
    """Return why a copy of a task's work must be kept. None if all its work was merged."""
    if is_inherited(project, copy):
        return "it is a worktree of agent-scheduler's; delete it by hand"
    git = Git(copy)
    if copy.is_symlink() or not (copy / ".git").is_dir() or not (commit := git.resolve(COPIED)):
        return "`subsched checkout` did not make it"
    changes = git("status", "--porcelain", "--ignored", "--untracked-files=normal", "-z").split("\0")
    commits = git("rev-list", "--max-count=1", "--all", "--not", commit, "--remotes")
    if commits or (copy / ".git/worktrees").exists() or any(each and not _is_tool_folder(each) for each in changes):
        return "it has changes of its own"
    return None if _is_merged(project.repository, task, commit) else _UNMERGED


def _is_tool_folder(change: str) -> bool:
    name = PurePosixPath(change[3:]).name
    return change.startswith("!! ") and any(fnmatch(name, pattern.strip("/")) for pattern in EXCLUDED.split())


def _is_merged(repository: Repository, task: Task, work: str) -> bool:
    tips = (task.pr.head, BASE_REF) if task.pr else (task.commits.verified, task.commits.base)
    known = (repository.git.resolve(tip) for tip in tips if tip)
    return any(tip and history.contains(repository, tip, work) for tip in known)
