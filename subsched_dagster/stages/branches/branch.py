"""Rebases a task's work on its base, and on whatever a person has done to its branch."""

from collections.abc import Sequence

from subsched_dagster.forges.base import Base, ForeignCommit
from subsched_dagster.lifecycle.stacks import chosen_base
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import history
from subsched_dagster.workspace.repository import Repository, task_ref

REWRITTEN = "A maintainer has rewritten this branch. Go on from it as it is, and bring back nothing that they removed."


class WorkConflict(history.Conflict):
    def __init__(self, files: Sequence[str], base: Base, work: str, *, has_theirs: bool) -> None:
        super().__init__(files)
        self.base, self.work, self.has_theirs = base, work, has_theirs


def has_moved(context: Context) -> bool:
    """Whether a person has changed the published branch since the work last followed it."""
    task = context.task
    if not (task.commits.pushed or task.pr):
        return False
    return (context.destination.fetch_branch(task) or task.commits.seen) not in (None, task.commits.pushed)


def rebase(context: Context, work: str, base: Base) -> str:
    """Make `work` the task's head, on `base` and on a person's tip. After a conflict nothing is stored."""
    repository, commits = context.project.repository, context.task.commits
    remote = context.destination.fetch_branch(context.task)
    tip, published = remote or commits.seen, commits.pushed
    if tip and commits.verified and commits.verified == commits.head and repository.descends(tip, commits.verified):
        published = commits.verified  # a kill may have come between the push and its record
    new = tip if tip not in (published, commits.pushed) else None
    theirs, head = new or commits.theirs, work
    if (
        new
        and not remote
        and not (repository.git.resolve(new) or context.project.forge.host.fetch_commit(context.task, new))
    ):
        raise WorkConflict(["its branch, which was changed and then deleted"], base, work, has_theirs=True)
    if theirs:
        _refuse_dropped(context, theirs, base)
    try:
        if new and published and commits.base:
            head = history.move_unpublished(repository, work, commits.base, published, new)
        head = history.rebase(repository, head, base.commit, theirs, commits.base)
    except history.Conflict as conflict:
        raise WorkConflict(conflict.files, base, work, has_theirs=theirs is not None) from None
    repository.keep(task_ref(context.task.key, "head"), head)
    rewritten, changed = _what_they_did(repository, new, published, base)

    def follow(task: Task) -> Task:
        task = task.at(head=head, base=base.commit, pushed=remote, seen=None, theirs=theirs).but(stack=dict(base.stack))
        task = (task.unapproved() if changed else task).at(clashed=False)
        return task.told(REWRITTEN) if rewritten and REWRITTEN not in task.feedback else task

    context.claim.note(follow)
    return head


def seal(context: Context, head: str, base: Base) -> str:
    """Make the task's head what it will be pushed as, signed and signed off, so that this very commit is gated."""
    project, commits = context.project, context.task.commits
    anew = commits.seal not in (None, project.seal.digest)
    sealed = project.seal.on(head, [base.commit, *filter(None, [commits.theirs])], anew=anew)
    if (sealed, project.seal.digest) != (commits.head, commits.seal):
        project.repository.keep(task_ref(context.task.key, "head"), sealed)
        context.claim.note(lambda task: task.at(head=sealed, seal=project.seal.digest))
    return sealed


def _refuse_dropped(context: Context, theirs: str, base: Base) -> None:
    """Refuse a branch on which a person has built on commits that have since been dropped from the base.

    Their commits are never rewritten, so only they can take the dropped ones out.
    """
    repository, task = context.project.repository, context.task
    if not (old := task.commits.base) or repository.descends(base.commit, old):
        return
    fork = repository.fork_point(theirs, old)
    is_chosen = (
        chosen_base(task, context.project.forge.host.base_name) == base.name != context.project.forge.host.base_name
    )
    if fork and not is_chosen and not history.has_landed(repository, base.commit, fork):
        raise ForeignCommit(
            f"{task.branch} has a person's commits on top of {fork[:12]}, which has been dropped from {base.name}; "
            f"rebase the branch with `git rebase --onto {base.commit[:12]} {fork[:12]}`, and force-push it"
        )


def _what_they_did(repository: Repository, new: str | None, published: str | None, base: Base) -> tuple[bool, bool]:
    """Whether a person's new tip drops published commits, and whether it is another change than was published."""
    if not new or not published:
        return False, new is not None
    changed = not history.only_catches_up(repository, new, published, base.commit)
    return changed and not repository.descends(new, published), changed
