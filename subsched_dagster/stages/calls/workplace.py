"""Makes a task's own workspace ready for an attempt, on the current base and with the work so far."""

from dataclasses import dataclass

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.outcome import Outcome
from subsched_dagster.sandbox.probe import probe
from subsched_dagster.stages.branches import branch
from subsched_dagster.stages.branches.contents import fetch_for_base, fetch_for_work
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.calls.attempt import Start
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import history
from subsched_dagster.workspace.clone import Snapshot
from subsched_dagster.workspace.repository import task_ref


class TheirConflict(history.Conflict):
    """What a person has pushed conflicts with the base, so no agent may mend it."""


def supported_base(context: Context) -> Base:
    """Fetch all of the task's base, and make sure that an agent could work on it."""
    project = context.project
    base = fetch_foundation(project, context.task)
    if fetch_for_base(context, base):
        ended, _ = probe(context.sandbox, project.folder, context.owner, "command -v git-lfs")
        if ended.code in (1, 127):
            remedy = "run `subsched isolation setup`, or add the git-lfs package to your own image"
            raise Outage("repository", f"{base.name} uses Git LFS, which the sandbox lacks; {remedy}", lasting=True)
    return base


@dataclass(frozen=True)
class TaskWorkplace:
    context: Context

    def has_clone(self) -> bool:
        return self.context.workspace.path.exists()

    def resume(self) -> Start:
        base = supported_base(self.context)
        return Start(base, self.context.task.commits.seed or base.commit)

    def prepare(self) -> Start:
        """Leave a clone that holds the work so far, or the fresh base if there is none."""
        context, base = self.context, supported_base(self.context)
        if context.task.spec.command is not None:  # a command is not resumed half way; it starts over
            context.claim.note(lambda task: task.at(seed=None, head=None))
        _catch_up(context, base)
        if fresh := not _can_go_on(context, base):
            context.claim.note(lambda task: task.at(seed=None))  # or a kill would pass the old clone off as the new
            _reseed(context, base)
        context.claim.note(lambda task: task.but(agent=context.claim.agent, briefed=tuple(task.text.passages)))
        seed = context.task.commits.seed
        checkpoint = context.project.repository.git.resolve(task_ref(context.task.key, "checkpoint"))
        return Start(base, seed or base.commit, fresh, earlier=(seed, checkpoint))

    def snapshot(self, base: Base, outcome: Outcome | None = None) -> Snapshot:
        return _snapshot(self.context, outcome)


def _catch_up(context: Context, base: Base) -> None:
    """Rebase earlier work if its blockers or a clash have reached the base, or a person has changed its branch."""
    task, commits = context.task, context.task.commits
    if commits.conflicted or not (commits.seed or commits.head):
        return
    waited = task.spec.depends_on or context.project.situation(whole=False).plan.needs.get(task.key)
    if not (((waited or commits.clashed) and commits.base != base.commit) or branch.has_moved(context)):
        return
    work = commits.head
    if commits.seed and work in (None, commits.seed) and context.workspace.path.exists():
        taken = _snapshot(context)
        work = None if taken.aside else taken.tip  # a new clone would lose what is aside; `verification` catches up
    if work:
        branch.rebase(context, work, base)


def _can_go_on(context: Context, base: Base) -> bool:
    commits = context.task.commits
    if commits.seed is None or not context.project.workspace(context.task.key).path.exists():
        return False
    if commits.head:
        return commits.head == commits.seed
    return commits.seed == base.commit or _snapshot(context) != Snapshot(commits.seed, aside=())


def _reseed(context: Context, base: Base) -> None:
    project, task = context.project, context.task
    workspace, commits = project.workspace(task.key), task.commits
    if commits.head:
        fetch_for_work(context, commits.base or base.commit, commits.head)
        workspace.advance(context.sandbox, context.owner, task, commits.head, base.name, commits.base or base.commit)
        context.claim.note(lambda task: task.at(seed=commits.head))
        return
    if (remote := context.destination.fetch_branch(task)) != commits.pushed:
        commits = commits.but(pushed=remote, theirs=remote)
    try:
        seed = history.rebase(project.repository, commits.theirs or base.commit, base.commit, commits.theirs, None)
    except history.Conflict as conflict:
        raise TheirConflict(conflict.files) from None
    fetch_for_work(context, base.commit, seed)
    workspace.seed(task, seed, base.name, base.commit)
    context.claim.note(lambda task: task.but(commits=commits.but(seed=seed, base=base.commit), stack=dict(base.stack)))


def _snapshot(context: Context, outcome: Outcome | None = None) -> Snapshot:
    project, task = context.project, context.task
    return project.workspace(task.key).snapshot(context.sandbox, context.owner, task, outcome)
