"""The verification stage: rebase on the fetched base, then gate that very commit."""

from subsched_dagster.core import workflow
from subsched_dagster.core.task import HoldCode
from subsched_dagster.sandbox.base import Ending
from subsched_dagster.stages.context import Check, Context, Result, Verbatim
from subsched_dagster.stages.gate import run_gate
from subsched_dagster.workspace import history
from subsched_dagster.workspace.repository import task_ref

GATE = "gate"


def verification(context: Context) -> Result:
    project, forge, commits = context.project, context.forge, context.task.commits
    work = commits.head
    assert work
    if forge.fast_forwards and not context.claim.wait_for_turn():
        return Result(workflow.stopped)
    base, remote = forge.fetch_base(), forge.fetch_branch(context.task)
    if remote and remote not in (commits.pushed, commits.verified):
        commits = commits.but(theirs=remote)
    try:
        head = history.rebase(project.repository, work, base.commit, commits.theirs)
    except history.Conflict as conflict:
        files = conflict.files
        return Result(lambda task: workflow.conflicted(task, files))
    if not project.repository.changes_anything(base.commit, head):
        if forge.fast_forwards:
            return Result(lambda task: workflow.complete(task, f"complete: {base.name} has this change already"))
        reason = f"{base.name} has this change already; close the issue, or say what is left"
        return Result(lambda task: workflow.escalate(workflow.redo(task), HoldCode.NO_CHANGE, reason))
    project.repository.keep(task_ref(context.task.key, "head"), head)
    context.claim.note(lambda task: task.at(head=head, base=base.commit, pushed=remote, theirs=commits.theirs))

    trials = run_gate(context, head, base)
    last = trials[-1]
    if last.ended.ending is Ending.STOPPED:
        return Result(workflow.stopped)
    transcript = "\n\n".join(f"$ {trial.command}\n{trial.output}\n({trial.ended})" for trial in trials)
    facts = {"commit": head, "gate output": Verbatim(transcript)}
    checks = [Check(GATE, last.ended.ok, facts)]
    if not last.ended.ok:
        return Result(lambda task: workflow.gate_failed(task, str(last), last.output, project.settings), None, checks)
    facts |= {"base": base.commit, "diff stat": Verbatim(project.repository.diff_stat(base.commit, head))}
    return Result(lambda task: workflow.gate_passed(task, project.settings), facts, checks)
