"""The pull_request stage: publish exactly the commit that passed the gate."""

from functools import partial

from subsched_dagster.core import workflow
from subsched_dagster.core.task import HoldCode, PullRequest
from subsched_dagster.forges.base import Moved, Rejected
from subsched_dagster.stages.context import Context, Result, Verbatim

# On a branch that moves faster than the gate runs, a pull request on a slightly older base beats none.
MAX_REGATES = 3


def pull_request(context: Context) -> Result:
    task, forge = context.task, context.forge
    verified = task.commits.verified
    assert verified
    # A run that was killed may have got further than the store knows.
    if (pr := forge.find_pull_request(task)) and (pr.state == "merged" or pr.head == verified):
        return _delivered(context, pr)
    base = forge.fetch_base()
    if context.project.repository.descends(base.commit, verified):
        return _delivered(context, None)
    if base.commit != task.commits.base and (forge.fast_forwards or task.counters.regates < MAX_REGATES):
        return Result(partial(workflow.regate, why=f"{base.name} has moved"))
    if _withdrawn(context):
        return Result(workflow.stopped)
    try:
        pr = forge.deliver(task, context.claim.must_stop)
    except Moved as error:
        return Result(partial(workflow.regate, why=str(error)))
    except Rejected as error:
        return Result(partial(workflow.escalate, code=HoldCode.REJECTED, reason=str(error)))
    if pr is None and not forge.fast_forwards:
        return Result(lambda task: workflow.stopped(task.at(pushed=verified)))
    return _delivered(context, pr)


def _withdrawn(context: Context) -> bool:
    """The issue may have been closed, or marked as sensitive, in the hour that the agent worked."""
    spec = context.forge.refresh(context.task)
    with context.claim.changing() as (ledger, task):
        if task.is_issue:
            ledger.put_specs(task.project, {task.key: spec})
    return bool(spec.closed or context.project.settings.github.excluding(spec.labels)) or context.claim.must_stop()


def _delivered(context: Context, pr: PullRequest | None) -> Result:
    task, commits = context.task, context.task.commits
    assert commits.base
    assert commits.verified
    branch = task.branch if pr else context.forge.base_name
    facts = {
        "commit": commits.verified,
        "branch": branch,
        "agent": task.agent,
        "summary": Verbatim(task.summary),
        "diff stat": Verbatim(context.project.repository.diff_stat(commits.base, commits.verified)),
    }
    if pr is None:
        return Result(partial(workflow.complete, message=f"delivered to {branch}"), facts)
    return Result(lambda task: workflow.pull_request_seen(task.at(pushed=commits.verified), pr), facts)
