"""The pull_request stage: publish exactly the commit that passed the gate."""

from subsched_dagster.core import workflow
from subsched_dagster.core.task import HoldCode
from subsched_dagster.forges.base import Moved, Rejected
from subsched_dagster.stages.context import Context, Result, Verbatim

# On a branch that moves faster than the gate runs, a pull request on a slightly older base beats none.
MAX_REGATES = 3


def pull_request(context: Context) -> Result:
    task, forge, repository = context.task, context.forge, context.project.repository
    verified, gated_base = task.commits.verified, task.commits.base
    assert verified
    assert gated_base
    facts = {
        "commit": verified,
        "agent": task.agent,
        "summary": Verbatim(task.summary),
        "diff stat": Verbatim(repository.diff_stat(gated_base, verified)),
    }
    # A run that was killed may have got further than the store knows.
    pr = forge.find_pull_request(task)
    if not pr or (pr.state == "open" and pr.head != verified):
        base = forge.fetch_base()
        if not repository.descends(base.commit, verified):
            if base.commit != gated_base and (forge.fast_forwards or task.counters.regates < MAX_REGATES):
                return Result(lambda task: workflow.regate(task, f"{base.name} has moved"))
            if context.claim.must_stop():
                return Result(workflow.stopped)
            try:
                pr = forge.deliver(task, context.claim.must_stop)
            except (Moved, Rejected) as error:
                why = str(error)
                if isinstance(error, Moved):
                    return Result(lambda task: workflow.regate(task, why))
                return Result(lambda task: workflow.escalate(task, HoldCode.REFUSED, why))
            if not pr and not forge.fast_forwards:
                return Result(lambda task: workflow.stopped(task.at(pushed=verified)))
        if not pr:
            return Result(
                lambda task: workflow.complete(task, f"delivered to {base.name}"), facts | {"branch": base.name}
            )
    return Result(
        lambda task: workflow.pull_request_seen(task.at(pushed=verified), pr), facts | {"branch": task.branch}
    )
