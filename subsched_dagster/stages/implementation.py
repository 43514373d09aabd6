"""The implementation and revision stages: an agent, or a shell command, works in the task's workspace."""

from functools import partial

from subsched_dagster.errors import is_disk_full
from subsched_dagster.lifecycle import moves, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.outcome import Cooldown, Verdict, unavailable
from subsched_dagster.stages.branches.branch import WorkConflict
from subsched_dagster.stages.branches.conflicts import left_unresolved, on_conflict
from subsched_dagster.stages.calls.attempt import Attempt, attempt
from subsched_dagster.stages.calls.call import unfinished
from subsched_dagster.stages.calls.workplace import TaskWorkplace, TheirConflict
from subsched_dagster.stages.context import Context, Result, Verbatim
from subsched_dagster.workspace import history, messages
from subsched_dagster.workspace.clone import HandOverError, SandboxFull
from subsched_dagster.workspace.repository import task_ref


def implementation(context: Context) -> Result:
    try:
        return _work(context)
    except TheirConflict as conflict:
        reason = f"what a person pushed to {context.task.branch} {conflict}; merge the base into it, or delete it"
        return Result(partial(moves.escalate, code=HoldCode.CONFLICT, reason=reason))
    except WorkConflict as conflict:
        return on_conflict(context, conflict)
    except SandboxFull as error:
        reason = f"{error}; raise isolation.tmpfs_size, or tell the agent to remove or ignore the large ones"
        return Result(partial(moves.escalate, code=HoldCode.UNUSABLE, reason=reason))
    except HandOverError as error:
        if is_disk_full(error):
            raise
        kept = context.workspace.set_aside()
        reason = f"its work cannot be taken over ({error}); the workspace is kept at {kept}"
        return Result(partial(moves.escalate, code=HoldCode.UNUSABLE, reason=reason))


def _work(context: Context) -> Result:
    switched = context.task.agent not in (None, context.claim.agent)
    if isinstance(made := attempt(context, TaskWorkplace(context)), Cooldown):
        return unfinished(context, unavailable(made), progressed=False, switched=False)
    if made.overruled:
        context.claim.note(lambda task: task.told(f"Your last attempt was not accepted: {made.outcome.summary}"))
    author = (
        context.claim.agent if made.progressed or (made.changed and "Written" not in context.task.credits) else None
    )
    context.claim.note(lambda task: task.but(changed=made.changed, added=made.added).crediting("Written", author))
    if made.outcome.verdict is not Verdict.SUCCESS:
        return unfinished(context, made.outcome, progressed=made.progressed, switched=switched)
    if not made.changed:
        return Result(partial(working.implemented, outcome=made.outcome, head=None, settings=context.project.settings))
    return left_unresolved(context, made.head) or _accept(context, made)


def _accept(context: Context, made: Attempt) -> Result:
    repository, commits, head = context.project.repository, context.task.commits, made.head
    if commits.squash and commits.base:
        foundation = history.rebase(repository, commits.theirs or commits.base, commits.base, commits.theirs, None)
        head = history.squash(repository, head, foundation, messages.UNNAMED)
        outcome = made.outcome.but(title=made.outcome.title or context.task.title)
        head = messages.named(repository, head, context.task, outcome)
    repository.keep(task_ref(context.task.key, "head"), head)
    facts = {
        "agent": context.claim.agent or "shell",
        "model": made.outcome.model,
        "tokens": made.outcome.tokens,
        "summary": Verbatim(made.outcome.summary),
        "diff stat": Verbatim(made.diff_stat),
    }
    return Result(
        partial(working.implemented, outcome=made.outcome, head=head, settings=context.project.settings), facts
    )
