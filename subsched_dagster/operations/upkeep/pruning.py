"""Removes the workspaces and copies whose work has been merged, and no others."""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath

from filelock import FileLock
from pydantic import BaseModel

from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.forges.base import BASE_REF
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.checkout import COPIED
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.views.copies import is_inherited
from subsched_dagster.workspace import files, history
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import EXCLUDED, Repository
from subsched_dagster.workspace.submodules import GITLINK

_UNMERGED = "it has work that was not merged"


class ForNow(str):
    """A reason to keep a folder that may soon pass."""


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
        if (workspace := project.workspace(task.key).path).exists():
            reason = prune_workspace(project, task, tasks, dry_run=dry_run)
            report.append(Folder(key=task.key, path=workspace, kept_because=reason))
        for copy in _copies(project, task):
            reason = _objection(task, tasks, partial(_work_in_copy, project, task, copy))
            if not reason and not dry_run:
                _remove(copy)
            report.append(Folder(key=task.key, path=copy, kept_because=reason))
    return report


def prune_workspace(project: Project, task: Task, tasks: Mapping[str, Task], *, dry_run: bool = False) -> str | None:
    """Remove a complete task's workspace, or return why it must be kept."""
    workspace = project.workspace(task.key)
    with FileLock(project.home.lock(f"prune-{project.name}")):  # the daemon and a person may both be at it
        if not dry_run:
            _remove(workspace.discarded)
        if not workspace.path.exists():
            return None
        if (reason := _objection(task, tasks, partial(_work_in_workspace, project, task))) or dry_run:
            return reason
        with project.store.write() as ledger:  # so that no pass can claim the task meanwhile
            now = ledger.task(project.name, task.key)
            if not now.complete or now.claim or now.commits != task.commits:
                return "its task has been taken up again"
            workspace.path.rename(workspace.discarded)
        _remove(workspace.discarded)
    return None


def _objection(task: Task, tasks: Mapping[str, Task], look: Callable[[], str | None]) -> str | None:
    try:
        return _undelivered(task, tasks) or look()
    except SubschedError as error:
        return (ForNow if isinstance(error, Outage) and not error.lasting else str)(f"it cannot be checked: {error}")


def _remove(path: Path) -> None:
    try:
        files.remove(path)
    except OSError as error:
        raise SubschedError(f"cannot remove {path}: {error.strerror}") from None


def _copies(project: Project, task: Task) -> Iterator[Path]:
    names = [f"{task.slug}-slot-{each.slot}" for each in (task.contest.candidates if task.contest else ())]
    copies = (project.checkout.worktrees / name for name in (task.slug, f"{task.slug}.copy", *names))
    return (copy for copy in copies if copy.exists())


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
    owner = owner_of(project.name, "-prune")
    if (workspace := project.workspace(task.key)).has_side_work(project.sandbox, owner):
        return "it has a stash, or commits on another branch"
    work = workspace.snapshot(project.sandbox, owner, task, name="prune")
    return None if not work.aside and _is_merged(project.repository, task, work.tip) else _UNMERGED


def _work_in_copy(project: Project, task: Task, copy: Path) -> str | None:
    """Return why a copy of a task's work must be kept. None if all its work was merged."""
    if is_inherited(project, copy):
        return "it is a worktree of agent-scheduler's; delete it by hand"
    git = Git(copy)
    if copy.is_symlink() or not (copy / ".git").is_dir() or not (commit := git.resolve(COPIED)):
        return "`subsched checkout` did not make it"
    if (copy / ".git/worktrees").exists() or _has_own_work(git, commit):
        return "it has changes of its own"
    return None if _is_merged(project.repository, task, commit) else _UNMERGED


def _has_own_work(git: Git, *given: str) -> bool:
    """Return whether a copy, or a submodule in it, has a file or a commit that it was not given."""
    changes = git("status", "--porcelain", "--ignored", "--untracked-files=normal", "-z").split("\0")
    if git("rev-list", "--max-count=1", "--ignore-missing", "--all", "--not", *given, "--remotes"):
        return True
    if any(each and not _is_tool_folder(each) for each in changes):
        return True
    entries = (
        each.partition("\t") for each in git("ls-files", "--stage", "-z").split("\0") if each.startswith(GITLINK)
    )
    return any(
        _has_own_work(Git(folder), facts.split()[1], "--tags") if (folder / ".git").exists() else any(folder.glob("*"))
        for facts, folder in ((facts, git.directory / path) for facts, _, path in entries)
    )


def _is_tool_folder(change: str) -> bool:
    name = PurePosixPath(change[3:]).name
    return change.startswith("!! ") and any(fnmatch(name, pattern.strip("/")) for pattern in EXCLUDED.split())


def _is_merged(repository: Repository, task: Task, work: str) -> bool:
    tips = (task.pr.head, BASE_REF) if task.pr else (task.commits.verified, task.commits.base)
    known = (repository.git.resolve(tip) for tip in tips if tip)
    return any(tip and history.contains(repository, tip, work) for tip in known)
