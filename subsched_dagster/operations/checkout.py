"""Makes a copy of a task's work that is safe to open, from commits and with none of the agent's git config."""

from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.origin import origin_url
from subsched_dagster.project import Project, destination_of
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.stages.calls.workplace import commit_subject
from subsched_dagster.views.copies import copy_path
from subsched_dagster.workspace import notes
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import FETCH, task_ref

COPIED = "refs/subsched/copied"


def checkout(project: Project, key: str, slot: int | None = None) -> tuple[Path, str | None]:
    """Make or update the copy. Return its path, and a notice if it may lack the very latest changes."""
    task = project.task(key)
    commit, notice = (_candidate(task, slot), None) if slot else _latest_work(project, task)
    target = copy_path(project, task, slot)
    git = Git(target)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        (target.parent / ".gitignore").write_text("*\n")
        project.repository.clone(
            target,
            task.branch,
            commit,
            "base",
            (task.contest.base if task.contest and slot else task.commits.base) or commit,
        )
        if origin := origin_url(project.checkout.root):
            git("remote", "add", "--", "origin", origin)
    elif not (target / ".git").is_dir() or git.resolve(COPIED) != git.resolve("HEAD") or git("status", "--porcelain"):
        raise SubschedError(f"{target} has changes of its own; move or delete it to get a new copy")
    else:
        git(*FETCH, project.repository.path, commit)
        git("reset", "--quiet", "--hard", commit)
    git("update-ref", COPIED, commit)
    notes.write_task(target, task)
    return target, notice


def _candidate(task: Task, slot: int) -> str:
    """Return the commit of one slot of a competition."""
    heads = {candidate.slot: candidate.head for candidate in (task.contest.candidates if task.contest else ())}
    if not (head := heads.get(slot)):
        raise SubschedError(f"{task.name} has no work in slot {slot}")
    return head


def _latest_work(project: Project, task: Task) -> tuple[str, str | None]:
    """Return the commit with a task's newest work, and a notice if it is less than that."""
    workspace, commits = project.workspace(task.key), task.commits
    checkpoint = project.repository.git.resolve(task_ref(task.key, "checkpoint"))
    if commits.seed and commits.head in (None, commits.seed) and workspace.path.exists():
        try:
            owner = f"{owner_of(project.name, task.key)}/checkout"
            return workspace.snapshot(project.sandbox, owner, task, commit_subject(task), "checkout").tip, None
        except SubschedError as error:
            if not checkpoint:
                raise
            return checkpoint, f"this is the last checkpoint, because the workspace cannot be read: {error}"
    if commit := commits.head or checkpoint:
        return commit, None
    if task.contest:
        raise SubschedError(f"{task.name} has no winner yet; choose a candidate with --slot")
    if task.plan:
        return destination_of(
            project, task
        ).fetch_base().commit, f"there is only a plan so far, at {notes.plan_path(task.key)}"
    raise SubschedError(f"no work has been done on {task.name} yet")
