"""Makes a task's workspace ready for a call, and takes stock of it afterwards."""

from datetime import UTC, datetime

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.stages.branches import branch
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.context import Context
from subsched_dagster.text import inert, one_line
from subsched_dagster.workspace import history, notes
from subsched_dagster.workspace.clone import Snapshot


class TheirConflict(history.Conflict):
    """Between the base and what a person pushed, so no agent can mend it."""


def supported_base(context: Context) -> Base:
    base = fetch_foundation(context.project, context.task)
    if what := context.project.repository.unsupported(base.commit):
        raise Outage("repository", f"{base.name} has {what}, which subsched does not support", lasting=True)
    return base


def prepare(context: Context) -> tuple[Base, bool]:
    """Leave a workspace that holds the work so far, or the fresh base if there is none. Also says if it is new."""
    project, task, base = context.project, context.task, supported_base(context)
    if task.spec.command is not None:  # a command is not resumed half way; it starts over
        context.claim.note(lambda task: task.at(seed=None, head=None))
    _catch_up(context, base)
    if fresh := not _can_go_on(context, base):
        context.claim.note(lambda task: task.at(seed=None))  # a kill now must not pass the old clone off as the new
        _reseed(context, base)
    context.claim.note(lambda task: task.but(agent=context.claim.agent))
    notes.write_task(project.workspace(task.key).path, task)
    return base, fresh


def _catch_up(context: Context, base: Base) -> None:
    """Work goes on from a base that has its blockers, and from what a person has made of its branch."""
    task, commits = context.task, context.task.commits
    if commits.conflicted or not (commits.seed or commits.head):
        return
    waited = task.spec.depends_on or context.project.board().plan.needs.get(task.key)
    if not ((waited and commits.base != base.commit) or branch.has_moved(context)):
        return
    work = commits.head
    if commits.seed and work in (None, commits.seed) and context.workspace.path.exists():
        taken = snapshot(context)
        work = None if taken.aside else taken.tip  # a new clone would lose what is aside; `verification` catches up
    if work:
        branch.rebase(context, work, base)


def _can_go_on(context: Context, base: Base) -> bool:
    commits = context.task.commits
    if commits.seed is None or not context.project.workspace(context.task.key).path.exists():
        return False
    if commits.head:
        return commits.head == commits.seed
    return commits.seed == base.commit or snapshot(context) != Snapshot(commits.seed, aside=())


def _reseed(context: Context, base: Base) -> None:
    project, task = context.project, context.task
    workspace, commits = project.workspace(task.key), task.commits
    if commits.head:
        workspace.advance(project.sandbox, context.owner, task, commits.head, base.name, commits.base or base.commit)
        context.claim.note(lambda task: task.at(seed=commits.head))
        return
    if (remote := context.destination.fetch_branch(task)) != commits.pushed:
        commits = commits.but(pushed=remote, theirs=remote)
    try:
        seed = history.rebase(project.repository, commits.theirs or base.commit, base.commit, commits.theirs, None)
    except history.Conflict as conflict:
        raise TheirConflict(conflict.files) from None
    workspace.seed(task, seed, base.name, base.commit)
    context.claim.note(lambda task: task.but(commits=commits.but(seed=seed, base=base.commit), stack=dict(base.stack)))


def snapshot(context: Context) -> Snapshot:
    project, task = context.project, context.task
    return project.workspace(task.key).snapshot(project.sandbox, context.owner, task, commit_subject(task))


def unless_left_aside(outcome: Outcome, taken: Snapshot) -> Outcome:
    """Turn a pass into a failure if some of its work is not on the branch that is delivered."""
    if outcome.verdict is not Verdict.SUCCESS or not taken.aside:
        return outcome
    summary = (
        f"it left work in {one_line(', '.join(taken.aside), 200)}, which would not be delivered. Merge that work, or "
        "discard it with `git branch -D`, `git stash drop`, `git worktree remove` or "
        "`git reflog expire --expire=now --all`"
    )
    return outcome.but(verdict=Verdict.FAILURE, summary=summary)


def commit_subject(task: Task) -> str:
    return f"{inert(one_line(task.text.title, 100))} ({task.name})"


def leave_notes(
    context: Context, outcome: Outcome, head: str, diff_stat: str, earlier_handoff: str | None, *, progressed: bool
) -> None:
    task, path = context.task, context.workspace.path
    checkpoint = notes.Checkpoint(
        task=task.key,
        agent=context.claim.agent or "shell",
        outcome=outcome.verdict,
        summary=outcome.summary,
        commit=head,
        diff_stat=diff_stat,
        at=datetime.now(UTC),
    )
    notes.write_checkpoint(path, checkpoint)
    if context.claim.agent and context.project.settings.handoff.continuous:
        handoff = notes.read_handoff(path, task.key)
        if (progressed and handoff == earlier_handoff) or not notes.is_usable(handoff):
            notes.write_handoff(path, task, checkpoint, handoff)
