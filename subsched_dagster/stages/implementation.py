"""The implementation stage: an agent, or a shell command, works in the task's workspace."""

from datetime import UTC, datetime

from subsched_dagster.agents.prompt import implementation_prompt
from subsched_dagster.core import workflow
from subsched_dagster.core.outcome import Outcome, Verdict
from subsched_dagster.core.task import HoldCode, Task
from subsched_dagster.errors import Outage, is_disk_full
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.call import call
from subsched_dagster.stages.context import Context, Result, Verbatim
from subsched_dagster.stages.gate import task_bench
from subsched_dagster.text import inert, one_line
from subsched_dagster.workspace import history, notes
from subsched_dagster.workspace.clone import HandOverError
from subsched_dagster.workspace.repository import task_ref


def implementation(context: Context) -> Result:
    project, agent = context.project, context.claim.agent
    if context.task.counters.runtime_seconds >= project.settings.execution.max_task_runtime:
        reason = "it has used all of execution.max_task_runtime"
        return Result(lambda task: workflow.escalate(task, HoldCode.OUT_OF_TIME, reason))
    if context.task.commits.seed is None and (pr := context.forge.find_pull_request(context.task)):
        return Result(lambda task: workflow.pull_request_seen(task, pr))
    workspace = project.workspace(context.task.key)
    try:
        base = _prepare(context)
        handoff = notes.read_handoff(workspace.path, context.task.key)
        bench = task_bench(context, workspace.path, "agent")
        bench.set_up()  # if it fails, the agent may be able to mend it; the gate has the last word
        prompt = implementation_prompt(context.task, project.settings, base.name, handoff) if agent else ""
        outcome = call(context, prompt, bench.cache)
        head = _snapshot(context)
    except history.Conflict as conflict:
        reason = f"what a person pushed to {context.task.branch} {conflict}; merge the base into it, or delete it"
        return Result(lambda task: workflow.escalate(task, HoldCode.CONFLICT, reason))
    except HandOverError as error:
        if is_disk_full(error):
            raise
        reason = f"its work cannot be taken over ({error}); the workspace is kept at {workspace.set_aside()}"
        return Result(lambda task: workflow.escalate(task, HoldCode.UNUSABLE, reason))
    diff_stat = project.repository.diff_stat(base.commit, head)
    _leave_notes(context, outcome, head, diff_stat, handoff)
    if outcome.verdict is not Verdict.PASS:
        symptom = f"{agent}: {outcome.summary}" if agent and outcome.verdict is Verdict.FAILURE else None
        return Result(lambda task: workflow.not_implemented(task, outcome, agent, project.settings), symptom=symptom)
    if not project.repository.changes_anything(base.commit, head):
        return Result(lambda task: workflow.implemented(task, outcome, None))
    if (commits := context.task.commits).squash and commits.base:
        foundation = history.rebase(
            project.repository, commits.theirs or commits.base, commits.base, commits.theirs, None
        )
        head = history.squash(project.repository, head, foundation, commit_subject(context.task))
    project.repository.keep(task_ref(context.task.key, "head"), head)
    facts = {
        "agent": agent or "shell",
        "model": outcome.model,
        "tokens": outcome.tokens,
        "summary": Verbatim(outcome.summary),
        "diff stat": Verbatim(diff_stat),
    }
    return Result(lambda task: workflow.implemented(task, outcome, head), facts)


def _prepare(context: Context) -> Base:
    """Leaves a workspace that holds the work so far, or the fresh base if there is none."""
    project, task = context.project, context.task
    base = context.forge.fetch_base()
    if what := project.repository.unsupported(base.commit):
        raise Outage("repository", f"{base.name} has {what}, which subsched does not support", lasting=True)
    if task.spec.command is not None:  # a command is not resumed half way; it starts over
        context.claim.note(lambda task: task.at(seed=None, head=None))
    if not _can_go_on(context, base):
        context.claim.note(lambda task: task.at(seed=None))  # a kill now must not pass the old clone off as the new
        _reseed(context, base)
    context.claim.note(lambda task: task.but(agent=context.claim.agent))
    notes.write_task(project.workspace(task.key).path, task)
    return base


def _can_go_on(context: Context, base: Base) -> bool:
    commits = context.task.commits
    if commits.seed is None or not context.project.workspace(context.task.key).path.exists():
        return False
    if commits.head:
        return commits.head == commits.seed
    return commits.seed == base.commit or _snapshot(context) != commits.seed


def _reseed(context: Context, base: Base) -> None:
    project, task = context.project, context.task
    workspace, commits = project.workspace(task.key), task.commits
    if commits.head:
        workspace.advance(project.sandbox, context.owner, task, commits.head, base.name, commits.base or base.commit)
        context.claim.note(lambda task: task.at(seed=commits.head))
        return
    if (remote := context.forge.fetch_branch(task)) != commits.pushed:
        commits = commits.but(pushed=remote, theirs=remote)
    seed = history.rebase(project.repository, commits.theirs or base.commit, base.commit, commits.theirs, None)
    workspace.seed(task, seed, base.name, base.commit)
    context.claim.note(lambda task: task.but(commits=commits.but(seed=seed, base=base.commit)))


def _snapshot(context: Context) -> str:
    project, task = context.project, context.task
    return project.workspace(task.key).snapshot(project.sandbox, context.owner, task, commit_subject(task))


def commit_subject(task: Task) -> str:
    return f"{inert(one_line(task.spec.title, 100))} ({task.name})"


def _leave_notes(context: Context, outcome: Outcome, head: str, diff_stat: str, earlier_handoff: str | None) -> None:
    task, path = context.task, context.project.workspace(context.task.key).path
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
        if handoff == earlier_handoff or not notes.is_usable(handoff):
            notes.write_handoff(path, task, checkpoint, handoff)
