"""The implementation and revision stages: an agent, or a shell command, works in the task's workspace."""

from dataclasses import dataclass
from functools import partial

from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.errors import InvalidInput, is_disk_full
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle import moves, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Verdict, unavailable
from subsched_dagster.stages.branches.branch import WorkConflict
from subsched_dagster.stages.branches.conflicts import left_unresolved, on_conflict
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.calls.call import call, unfinished
from subsched_dagster.stages.calls.expansion import added_tasks
from subsched_dagster.stages.calls.readiness import ready_agent
from subsched_dagster.stages.calls.workplace import (
    TheirConflict,
    commit_subject,
    leave_notes,
    prepare,
    snapshot,
    supported_base,
    unless_left_aside,
)
from subsched_dagster.stages.context import Context, Result, Verbatim
from subsched_dagster.stages.gate.checkouts import is_mender, set_up, setup_outage, task_bench
from subsched_dagster.workspace import history, notes
from subsched_dagster.workspace.clone import HandOverError, SandboxFull
from subsched_dagster.workspace.repository import task_ref


@dataclass(frozen=True)
class _Start:
    """How things stood before the call, which tells whether it made progress."""

    handoff: str | None
    commits: set[str | None]
    switched: bool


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
    project, name, path = context.project, context.claim.agent, context.workspace.path
    if path.exists() and (done := finished_call.recall(context)):
        return _take_stock(context, done.outcome, supported_base(context), _Start(None, set(), switched=False))
    if isinstance(agent := ready_agent(context), Cooldown):
        return unfinished(context, unavailable(agent), progressed=False, switched=False)
    switched = context.task.agent not in (None, name)
    base, fresh = prepare(context)
    before = {context.task.commits.seed, project.repository.git.resolve(task_ref(context.task.key, "checkpoint"))}
    start = _Start(notes.read_handoff(path, context.task.key), before, switched)
    bench = task_bench(context, path, "agent")
    trials = set_up(context, bench, context.task.commits.seed or base.commit, clean=fresh)
    # Once the agent has changed something, a failing setup may be its own to mend.
    if (failed := [trial for trial in trials if not trial.ended.ok]) and _is_untouched(context, base):
        raise setup_outage(failed[0], base)
    prompt = render_prompt(context.task, project.settings, base.name, start.handoff) if name else ""
    return _take_stock(context, call(context, agent, prompt, path, bench.cache), base, start)


def _take_stock(context: Context, reported: Outcome, base: Base, start: _Start) -> Result:
    repository, taken = context.project.repository, snapshot(context)
    outcome, head = unless_left_aside(reported, taken), taken.tip
    diff_stat = repository.diff_stat(base.commit, head)
    progressed = repository.tree(head) not in {repository.tree(commit) for commit in start.commits if commit}
    leave_notes(context, outcome, head, diff_stat, start.handoff, progressed=progressed)
    changed, added = repository.changed_files(base.commit, head), {}
    if outcome.verdict is Verdict.SUCCESS and not context.task.is_issue:
        try:
            added = added_tasks(context, base)
        except InvalidInput as error:
            outcome = outcome.but(verdict=Verdict.FAILURE, summary=str(error))
    if outcome is not reported:
        context.claim.note(lambda task: task.told(f"Your last attempt was not accepted: {outcome.summary}"))
    context.claim.note(lambda task: task.but(changed=changed, added=added))
    if outcome.verdict is not Verdict.SUCCESS:
        return unfinished(context, outcome, progressed=progressed, switched=start.switched)
    if not changed:
        return Result(partial(working.implemented, outcome=outcome, head=None))
    if unresolved := left_unresolved(context, head):
        return unresolved
    if (commits := context.task.commits).squash and commits.base:
        foundation = history.rebase(repository, commits.theirs or commits.base, commits.base, commits.theirs, None)
        head = history.squash(repository, head, foundation, commit_subject(context.task))
    repository.keep(task_ref(context.task.key, "head"), head)
    facts = {
        "agent": context.claim.agent or "shell",
        "model": outcome.model,
        "tokens": outcome.tokens,
        "summary": Verbatim(outcome.summary),
        "diff stat": Verbatim(diff_stat),
    }
    return Result(partial(working.implemented, outcome=outcome, head=head), facts)


def _is_untouched(context: Context, base: Base) -> bool:
    return not (is_mender(context) or context.claim.must_stop()) and snapshot(context).tip == base.commit
