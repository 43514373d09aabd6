"""The pull_request stage: publish exactly the commit that passed the gate."""

from datetime import UTC, datetime
from functools import partial

from subsched_dagster.forges.base import Base, BranchMoved, NotPermitted, Rejected
from subsched_dagster.lifecycle import following, merging, moves, working
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.context import Check, Context, Facts, Result, Verbatim
from subsched_dagster.stages.gate.guards import as_checks, objections
from subsched_dagster.stages.merge import on_state_change
from subsched_dagster.stages.runner.vetting import corrected_brief, corrections

# On a branch that moves faster than the gate runs, a pull request on a slightly older base beats none.
MAX_REGATES = 3
_WRITTEN = ("description", "title", "reworded", "base", "drafted", "troubles")


def pull_request(context: Context) -> Result:
    project, task, destination = context.project, context.task, context.destination
    verified = task.commits.verified
    assert verified
    # A run that was killed may have got further than the store knows, and people act in the meantime.
    pr = destination.find_pull_request(task)
    if pr and pr.state == "merged":
        return Result(partial(following.pull_request_found, pr=pr))
    if task.pr and not pr:
        return Result(on_state_change(project, task, project.forge.host.pull_request(task.pr)))
    base = fetch_foundation(project, task.but(pr=pr))
    if project.repository.descends(base.commit, verified):
        return _delivered(context, None, base, [])
    # For the integration branch, the train gates it on the newer base.
    must_match = not destination.fast_forwards and (
        base.stack.keys() != task.stack.keys() or task.counters.regates < MAX_REGATES
    )
    assert task.commits.base
    # An older base will not do once a person has dropped it, because the push would bring it back.
    if base.commit != task.commits.base and (
        must_match or not project.repository.descends(base.commit, task.commits.base)
    ):
        return Result(lambda task: working.regate(task.but(pr=task.pr and pr), f"{base.name} has moved"))
    if task.commits.seal != project.seal.digest and (task.commits.seal or not project.seal.is_plain):
        return Result(partial(working.regate, why="the commits' identity, sign-off or signature has changed"))
    context.claim.note(lambda task: task.but(stack=dict(base.stack)))
    if _withdrawn(context):
        return Result(moves.stopped)
    if passages := _corrections(context):
        return Result(partial(following.corrected, passages=passages))
    checks = as_checks(found := objections(project, task))
    if found:
        reason = "; ".join(objection.reason for objection in found)
        return Result(partial(moves.escalate, code=found[0].code, reason=reason), None, checks)
    if context.claim.must_stop():
        return Result(moves.stopped)
    if destination.fast_forwards and (base.commit != task.commits.base or _is_train_running(context)):
        return Result(partial(merging.awaits_train, branch=base.name), _facts(context, base.name), checks)
    try:
        destination.push(context.task, base)
        return _delivered(context, None, base, checks) if destination.fast_forwards else _publish(context, base, checks)
    except BranchMoved as error:
        if destination.fast_forwards:
            return Result(partial(merging.awaits_train, branch=base.name), _facts(context, base.name), checks)
        return Result(partial(working.regate, why=str(error)))
    except Rejected as error:
        step = partial(following.push_refused, reason=str(error), outside=isinstance(error, NotPermitted))
        return Result(step, None, checks)


def _is_train_running(context: Context) -> bool:
    """Whether a train is at work on the integration branch. Moving that now would waste its gate."""
    situation = context.project.situation(whole=False)
    return any(key in situation.tasks and not situation.tasks[key].is_issue for key in situation.aboard)


def _publish(context: Context, base: Base, checks: list[Check]) -> Result:
    host, commits = context.project.forge.host, context.task.commits
    revised = context.task.followup.revised or commits.verified != commits.pushed
    # At once, so that whatever a person does to the branch from now on can be told from our own push.
    context.claim.note(lambda task: task.at(pushed=commits.verified, seen=None).following(revised=revised))
    task, found = context.task, host.find_pull_request(context.task)
    if found and found.state == "merged":
        return _delivered(context, found, base, checks)
    if task.pr and not found:  # closed just now
        return Result(on_state_change(context.project, task, host.pull_request(task.pr)))
    if not found and context.claim.must_stop():
        return Result(moves.stopped)
    published = host.publish(task, base, found)
    written = {name: getattr(published.followup, name) for name in _WRITTEN}
    context.claim.note(lambda task: task.following(**written))
    return _delivered(context, published.pr, base, checks)


def _withdrawn(context: Context) -> bool:
    """Whether the task was cancelled, or its issue closed or excluded, while the agent worked."""
    spec = context.project.forge.tracker.refresh(context.task) if context.task.is_issue else context.task.spec
    with context.claim.changing() as (ledger, task):
        if task.is_issue:
            ledger.put_specs(task.project, {task.key: spec})
    return bool(spec.closed or context.project.settings.forge.excluding(spec.labels)) or context.claim.must_stop()


def _corrections(context: Context) -> list[str]:
    """Return what writers have added to the issue since an agent last read it. An outsider's edit adds nothing."""
    project, task = context.project, context.project.task(context.task.key)
    if not (task.is_issue and (brief := corrected_brief(project, task))):
        return []
    context.claim.note(lambda task: task.but(brief=brief))
    return corrections(task, brief)


def _facts(context: Context, branch: str) -> Facts:
    task, commits = context.task, context.task.commits
    assert commits.base
    assert commits.verified
    return {
        "commit": commits.verified,
        "branch": branch,
        "agent": task.agent,
        "summary": Verbatim(task.summary),
        "diff stat": Verbatim(context.project.repository.diff_stat(commits.base, commits.verified)),
    }


def _delivered(context: Context, pr: PullRequest | None, base: Base, checks: list[Check]) -> Result:
    facts = _facts(context, branch := context.task.branch if pr else base.name)
    if pr is None:
        return Result(partial(moves.complete, message=f"delivered to {branch}"), facts, checks)
    step = partial(following.published, pr=pr, settings=context.project.settings, now=datetime.now(UTC))
    return Result(step, facts, checks)
