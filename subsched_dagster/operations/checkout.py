"""Makes a copy of a task's work that is safe to open, from commits and with none of the agent's git config."""

from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.origin import origin_url
from subsched_dagster.project import Project, destination_of
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.text import one_line
from subsched_dagster.views.copies import copy_path
from subsched_dagster.workspace import notes
from subsched_dagster.workspace.git import FETCH, Git
from subsched_dagster.workspace.repository import EXCLUDED, task_ref

COPIED = "refs/subsched/copied"
_STATUS = ("status", "--porcelain", "--ignore-submodules=none")


def checkout(project: Project, key: str, slot: int | None = None) -> tuple[Path, str | None]:
    """Make or update the copy. Return its path, and a notice if it may lack the very latest changes."""
    task = project.task(key)
    commit, notice = (_candidate(task, slot), None) if slot else _latest_work(project, task)
    target = copy_path(project, task, slot)
    git = Git(target)
    repository, base = project.repository, (task.contest.base if task.contest and slot else task.commits.base) or commit
    if lack := repository.contents.try_fetch(lambda: destination_of(project, task).source(), base, commit):
        notice = "; ".join(filter(None, [notice, lack]))
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        (target.parent / ".gitignore").write_text("*\n")
        repository.clone(target, task.branch, commit, "base", base, standalone=True)
        if origin := origin_url(project.checkout.root):
            git("remote", "add", "--", "origin", origin)
    elif not (target / ".git").is_dir() or git.resolve(COPIED) != git.resolve("HEAD") or git(*_STATUS):
        raise SubschedError(f"{target} has changes of its own; move or delete it to get a new copy")
    else:
        git(*FETCH, repository.path, commit)
        git("reset", "--quiet", "--hard", commit)
        repository.contents.fill(git, base, commit, EXCLUDED, standalone=True)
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
            taken = workspace.snapshot(project.sandbox, owner, task, name="checkout")
            places = one_line(", ".join(taken.aside), 300)
            return taken.tip, f"it lacks the work in {places}, which is in {workspace.path}" if places else None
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
