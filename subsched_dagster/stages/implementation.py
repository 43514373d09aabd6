"""The implementation and revision stages: an agent, or a shell command, works in the task's workspace."""

from functools import partial

from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.core import workflow
from subsched_dagster.core.outcome import Rest, Verdict, unavailable
from subsched_dagster.core.task import HoldCode
from subsched_dagster.errors import InvalidInput, is_disk_full
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.call import call, unfinished
from subsched_dagster.stages.conflicts import left_unresolved, on_conflict
from subsched_dagster.stages.context import Context, Result, Verbatim
from subsched_dagster.stages.expansion import added_tasks
from subsched_dagster.stages.gate import is_mender, setup_outage, task_bench
from subsched_dagster.stages.readiness import ready_agent
from subsched_dagster.stages.workplace import (
    TheirConflict,
    WorkConflict,
    commit_subject,
    leave_notes,
    prepare,
    snapshot,
)
from subsched_dagster.workspace import history, notes
from subsched_dagster.workspace.clone import HandOverError
from subsched_dagster.workspace.repository import task_ref


def implementation(context: Context) -> Result:
    project = context.project
    if isinstance(agent := ready_agent(context), Rest):
        return unfinished(context, unavailable(agent), progressed=False, switched=False)
    try:
        return _work(context, agent)
    except TheirConflict as conflict:
        reason = f"what a person pushed to {context.task.branch} {conflict}; merge the base into it, or delete it"
        return Result(partial(workflow.escalate, code=HoldCode.CONFLICT, reason=reason))
    except WorkConflict as conflict:
        return on_conflict(context, conflict, conflict.base, conflict.work)
    except HandOverError as error:
        if is_disk_full(error):
            raise
        kept = project.workspace(context.task.key).set_aside()
        reason = f"its work cannot be taken over ({error}); the workspace is kept at {kept}"
        return Result(partial(workflow.escalate, code=HoldCode.UNUSABLE, reason=reason))


def _work(context: Context, agent: Agent) -> Result:
    project, repository, name = context.project, context.project.repository, context.claim.agent
    path, switched = project.workspace(context.task.key).path, context.task.agent not in (None, name)
    base = prepare(context)
    before = {context.task.commits.seed, repository.git.resolve(task_ref(context.task.key, "checkpoint"))}
    handoff = notes.read_handoff(path, context.task.key)
    bench = task_bench(context, path, "agent")
    # Once the agent has changed something, a failing setup may be its own to mend.
    if (failed := [trial for trial in bench.set_up() if not trial.ended.ok]) and _is_untouched(context, base):
        raise setup_outage(failed[0], base)
    prompt = render_prompt(context.task, project.settings, base.name, handoff) if name else ""
    outcome = call(context, agent, prompt, path, bench.cache)
    head = snapshot(context)
    diff_stat = repository.diff_stat(base.commit, head)
    progressed = repository.tree(head) not in {repository.tree(commit) for commit in before if commit}
    leave_notes(context, outcome, head, diff_stat, handoff, progressed=progressed)
    changed, added = repository.changed_files(base.commit, head), {}
    if outcome.verdict is Verdict.PASS and not context.task.is_issue:
        try:
            added = added_tasks(context, base)
        except InvalidInput as error:
            outcome = outcome.but(verdict=Verdict.FAILURE, summary=str(error))
            context.claim.note(lambda task: task.but(feedback=outcome.summary))
    context.claim.note(lambda task: task.but(changed=changed, added=added))
    if outcome.verdict is not Verdict.PASS:
        return unfinished(context, outcome, progressed=progressed, switched=switched)
    if not changed:
        return Result(partial(workflow.implemented, outcome=outcome, head=None))
    if unresolved := left_unresolved(context, head):
        return unresolved
    if (commits := context.task.commits).squash and commits.base:
        foundation = history.rebase(repository, commits.theirs or commits.base, commits.base, commits.theirs, None)
        head = history.squash(repository, head, foundation, commit_subject(context.task))
    repository.keep(task_ref(context.task.key, "head"), head)
    facts = {
        "agent": name or "shell",
        "model": outcome.model,
        "tokens": outcome.tokens,
        "summary": Verbatim(outcome.summary),
        "diff stat": Verbatim(diff_stat),
    }
    return Result(partial(workflow.implemented, outcome=outcome, head=head), facts)


def _is_untouched(context: Context, base: Base) -> bool:
    return not (is_mender(context) or context.claim.must_stop()) and snapshot(context) == base.commit
