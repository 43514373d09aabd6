"""Decides whether a pull request may be merged, and how the train moves a task."""

from datetime import datetime
from typing import NamedTuple

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import following, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Move, escalate
from subsched_dagster.lifecycle.pull_request import Clearance, MergeRequest, Objection
from subsched_dagster.lifecycle.sight import digest_of
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task

MAX_CLASHES = 3


class Obstacle(NamedTuple):
    reason: str
    is_passing: bool = False
    wants_approval: bool = False


def awaits_merge(task: Task) -> bool:
    is_open = not task.is_issue or (task.pr is not None and task.pr.state == "open")
    return task.stage is Stage.MERGE and is_open and not task.hold_code


def clearance_of(task: Task) -> Clearance | None:
    """Return what is known of the pull request's present head."""
    known = task.followup.clearance
    return known if known and task.pr and known.head == task.pr.head else None


def obstacle_to(task: Task, settings: Settings) -> Obstacle | None:
    """Return why a pull request may not be merged, on request or by the policy. What is not known yet stops nothing."""
    request, known = task.merge_request, clearance_of(task)
    if not request and (obstacle := _against_the_policy(task, settings)):
        return obstacle
    if not known:
        return None
    if known.obstacle or known.refusal:
        return Obstacle(known.obstacle or known.refusal, known.is_passing)
    if standing := [each.words for each in known.objections if not (request and _overrules(request, each))]:
        return Obstacle(f"{', and '.join(standing[:3])}; `subsched merge {task.key}` merges it all the same")
    if not (request or known.approved) and (why := approval_needed(task, settings)):
        return Obstacle(why, wants_approval=True)
    return None


def _overrules(request: MergeRequest, objection: Objection) -> bool:
    """Say whether the person had seen an objection. One who comments on the forge sees what was said before."""
    is_earlier = objection.at is not None and objection.at <= request.at
    return objection.name in request.despite or (request.comment is not None and is_earlier)


def _against_the_policy(task: Task, settings: Settings) -> Obstacle | None:
    if settings.merge.when == "never":
        return Obstacle("nobody has asked for the merge of its present head")
    if task.weakened:
        return Obstacle("its tests are weakened, so only a person merges it")
    if not (task.pr and task.evidence and task.pr.head == task.commits.verified):
        return Obstacle("it has a commit that was not gated, so only a person merges it")
    if task.spec.closed or settings.forge.excluding(task.spec.labels):
        return Obstacle(f"its issue is {'closed' if task.spec.closed else 'excluded'}, so only a person merges it")
    return None


def approval_needed(task: Task, settings: Settings) -> str | None:
    """Return why the policy wants a writer to approve the pull request, if it does."""
    when, verdict = settings.merge.when, task.evidence.verdict if task.evidence else "unknown"
    if when == "approved":
        return "it waits for a writer's approval"
    if verdict == "changed" or (when == "proven" and verdict != "proven"):
        return f"its verdict is {verdict}, so it waits for a writer's approval"
    return None


def requested(task: Task, by: str, now: datetime, comment: str | None = None) -> Move:
    """Ask for the merge of the pull request's present head. That also tries again what the forge has refused."""
    if not (task.pr and awaits_merge(task)):
        raise SubschedError(f"{task.name} {_why_no_merge(task)}")
    known = clearance_of(task)
    shown = frozenset(each.name for each in known.objections) if known else frozenset()
    task = task.following(clearance=known if known and known.enqueued else None)
    assert task.pr
    request = MergeRequest(head=task.pr.head, by=by, at=now, comment=comment, despite=shown)
    return Move(task.approving(merge=request), "merge_requested", f"{by} asked for the merge of {request.head[:8]}")


def _why_no_merge(task: Task) -> str:
    if task.complete or task.cancelled:
        return "is complete already" if task.complete else "is cancelled"
    if task.hold and task.given_up:
        return f"needs a human first: {task.hold.reason}"
    return "is being revised; ask again once that is pushed" if task.pr else "has no pull request"


def sight_of_merge(task: Task) -> str:
    """Return the digest of what a request to merge rests on: the head, and the objections that it would set aside."""
    known = clearance_of(task)
    return digest_of((task.pr and task.pr.head, [each.name for each in known.objections] if known else []))


def cleared(task: Task, clearance: Clearance) -> Move:
    if clearance.withdrawn and task.approvals.merge and task.approvals.merge.comment == clearance.withdrawn:
        task = task.following(clearance=clearance).approving(merge=None)
        return Move(task, "merge_withdrawn", "the comment that asked for its merge no longer does")
    return Move(task.following(clearance=clearance), "updated", "its readiness to be merged has changed")


def awaits_train(task: Task, branch: str) -> Move:
    """Leave a manifest task's gated work for the train, as it cannot simply go on top of the branch."""
    return Move(task.but(stage=Stage.MERGE), "boarding", f"waits to be gated with what else goes to {branch}")


def clashed(task: Task, partner: str, failure: str, output: str, settings: Settings) -> Move:
    """Send back work that passes alone, and fails on the new base. `partner` names the change that it clashes with."""
    clash, clashes = f"it clashes with {partner}: {failure}", task.counters.clashes + 1
    if task.spec.command is not None:
        return working.gate_failed(task, clash, output, settings)
    feedback = (
        f"Your work has been rebased on the new base, where the gate fails, because {clash}. That change is merged, "
        f"so keep what it means, and adapt your work to it. The end of the gate's output:\n\n{output}"
    )
    task = following.in_revision(task.told(feedback)).at(clashed=True).counting(clashes=clashes)
    if clashes > MAX_CLASHES:
        reason = f"it has been revised for {MAX_CLASHES} clashes, and now {clash}"
        return escalate(task, HoldCode.GATE_FAILED, reason, detail=output)
    return Move(task, "clashed", f"back to the agent, as {clash}")
