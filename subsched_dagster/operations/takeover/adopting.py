"""Takes over a task's branch, worktree and notes from agent-scheduler, and changes none of them."""

import os
from functools import cached_property
from pathlib import Path

from subsched_dagster.config.legacy import OldStatus, OldTask
from subsched_dagster.forges.local import source_of
from subsched_dagster.lifecycle.task import Commits, Task
from subsched_dagster.operations.takeover.translating import AGENT_IS_DONE
from subsched_dagster.project import Project
from subsched_dagster.workspace import files, history, notes
from subsched_dagster.workspace.adoption import overlay
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import task_ref

_UNFINISHED = "An earlier run left uncommitted changes in this workspace. Check them, and finish the task."


class Adopter:
    def __init__(self, project: Project, base_branch: str | None) -> None:
        self._project, self._base_branch = project, base_branch
        self._git = Git(project.checkout.root, as_operator=True)

    def worktree(self, task: Task) -> Path | None:
        """Return a task's old worktree, if there is one.

        The path in the state file is not used: it is stale once the checkout has moved, and could name any folder.
        """
        path = self._project.checkout.worktrees / task.slug
        return path if path.is_dir() and not path.is_symlink() else None

    def pushed(self, task: Task) -> str | None:
        """Return the commit of a task's branch on `origin`, as the checkout last saw it."""
        return self._refs.get(f"refs/remotes/origin/{task.branch}")

    def adopt(self, old: OldTask, task: Task) -> Task:
        """Copy a task's old commits, changes and notes into a workspace, and return the task with them."""
        worktree, pushed = self.worktree(task), self.pushed(task)
        tip = self._refs.get(f"refs/heads/{task.branch}")
        # A leftover folder is no checkout, and one in the middle of a rebase lacks commits of its branch.
        whole = worktree is not None and os.path.lexists(worktree / ".git")
        if worktree and (head := self._heads.get(worktree.name)) and tip:
            whole = whole and self._git.attempt("merge-base", "--is-ancestor", tip, head).returncode == 0
        if worktree:
            tip = (whole and self._heads.get(worktree.name)) or tip or pushed or self._git.resolve("HEAD")
        if not tip:
            return task
        repository, workspace = self._project.repository, self._project.workspace(task.key)
        repository.fetch(str(self._project.checkout.git_dir), tip, task_ref(task.key, "adopted"))
        base_name, base = self._base
        fork = self._git("merge-base", tip, base)
        repository.contents.try_fetch(lambda: source_of(self._project.checkout), fork, tip)
        workspace.seed(task, tip, base_name, fork)
        if worktree and whole:
            overlay(worktree, workspace.path, self._ignores, repository.contents.listing(tip).submodules)
        if worktree:
            task = _with_notes(old, task, worktree, workspace.path)
        # The clone's `.git` is still the host's own, so git may run there.
        dirty = bool(Git(workspace.path)("status", "--porcelain"))
        # What has been pushed stays as it is. Later commits are tidied, like any agent's.
        published = pushed if pushed and repository.descends(tip, pushed) else tip if old.pr else None
        seed = published or fork
        commits = Commits(seed=seed, head=published, base=fork, pushed=pushed)
        if old.status in (*AGENT_IS_DONE, OldStatus.READY_FOR_REVIEW) and tip != fork and not dirty:
            commits = commits.but(head=history.tidy(repository, seed, tip))
        elif tip == fork and not dirty and not notes.read_handoff(workspace.path, task.key):
            files.remove(workspace.path)
            return task
        elif dirty or tip != seed:
            task = task.told(_UNFINISHED if dirty else "An earlier run left commits here. Go on from them.")
        if commits.head:
            repository.keep(task_ref(task.key, "head"), commits.head)
        return task.but(commits=commits, changed=repository.changed_files(fork, tip))

    @cached_property
    def _ignores(self) -> str:
        """The operator's own ignore rules. They held in the old worktree, and a clone knows nothing of them."""
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        stated = self._git.attempt("config", "--path", "core.excludesFile").stdout.strip()
        lists = (self._project.checkout.root / (stated or usual), self._project.checkout.git_dir / "info/exclude")
        return "".join(f"{path.read_text(errors='surrogateescape')}\n" for path in lists if path.is_file())

    @cached_property
    def _refs(self) -> dict[str, str]:
        listing = self._git.attempt("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
        return dict(line.split(" ") for line in listing.stdout.split("\n") if line)

    @cached_property
    def _heads(self) -> dict[str, str]:
        """The commit of each old worktree, by folder name, as the checkout's own `.git` records it."""
        listing = self._git.attempt("worktree", "list", "--porcelain", "-z").stdout
        entries = (dict(line.partition(" ")[::2] for line in each.split("\0")) for each in listing.split("\0\0"))
        return {
            path.name: entry["HEAD"]
            for entry in entries
            if entry.get("HEAD", "").strip("0") and (path := Path(entry["worktree"])).match(".ai/worktrees/*")
        }

    @cached_property
    def _base(self) -> tuple[str, str]:
        """The base branch's name and ref, as far as is known offline."""
        default = self._git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD").stdout.strip()
        for place in ("refs/remotes/origin", "refs/heads"):
            for name in (self._base_branch, default.removeprefix("origin/"), "main", "master"):
                if name and f"{place}/{name}" in self._refs:
                    return name, f"{place}/{name}"
        return "main", "HEAD"


def _with_notes(old: OldTask, task: Task, worktree: Path, workspace: Path) -> Task:
    """Copy the handoff, the plan and the reviews to the workspace, and return the task with what they say."""
    reviews = sorted((worktree / notes.REVIEWS).glob(f"{task.key}-r*.md"), key=lambda path: (len(path.name), path))
    paths = [notes.handoff_path(task.key), notes.plan_path(task.key), *(f"{notes.REVIEWS}/{r.name}" for r in reviews)]
    _, plan, *verdicts = texts = [files.read_text(worktree, path) for path in paths]
    for path, text in zip(paths, texts, strict=True):
        if text:
            files.write_text(workspace, path, text)
    if plan and (old.plan_approved or old.status is OldStatus.PLAN_REVIEW):
        task = task.but(plan=plan.strip())
    if old.status is OldStatus.REVISING and verdicts and verdicts[-1]:
        task = task.told(f"A reviewer asked for changes:\n\n{verdicts[-1]}")
    return task
