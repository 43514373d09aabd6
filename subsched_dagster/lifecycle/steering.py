"""Steering."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.following import pull_request_changed
from subsched_dagster.lifecycle.holds import FAILURES, Hold, HoldCode
from subsched_dagster.lifecycle.moves import Move, _beneath_closing, _uncovered
from subsched_dagster.lifecycle.reviewing import await_plan_approval
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Counters, Task
from subsched_dagster.lifecycle.working import redo


def cancel(task: Task, by: str) -> Move:
    claim = task.claim.but(stop=True) if task.claim and task.claim.run_id else None
    hold = Hold(code=HoldCode.CANCELLED, reason=f"cancelled {by}", covers=_uncovered(task))
    return Move(task.but(hold=hold, claim=claim), "cancelled", f"{hold.reason}; the work is kept")


def uncancel(task: Task, settings: Settings) -> Move:
    """End a cancellation. A failed task gets new attempts; one that waited for a person waits again."""
    hold, task = _beneath_closing(_uncovered(task)), task.but(hold=None)
    if task.pr and task.pr.state == "closed":
        return pull_request_changed(task.but(hold=hold), task.pr)
    if hold and not hold.until and hold.code not in FAILURES:
        return Move(task.but(hold=hold), "needs_human", f"still needs a human: {hold.reason}")
    if task.awaits_implementation and settings.workflow.plan_approval == "human" and not task.plan_approved:
        return await_plan_approval(task)  # a cancellation stored by 1.0.0 does not say what it covers
    return Move(task.but(counters=Counters()), "resolved", "queued again")


def requested(task: Task) -> Move:
    return Move(task.but(requested=True), "requested", "launched by hand, so it goes first")


def revive(task: Task, note: str | None = None) -> Move:
    """Lift a hold that only a person can lift, with fresh counters."""
    hold = task.hold
    task = task.but(hold=None, counters=Counters(), notes=(*task.notes, note) if note else task.notes)
    if hold and hold.code is HoldCode.CONFLICT:  # the same commits would conflict again
        task = redo(task).told(f"An earlier attempt was dropped, because {hold.reason}. Start again.")
    elif hold and hold.code in (HoldCode.REJECTED, HoldCode.PROTECTED):
        task = task.at(squash=True).but(
            stage=Stage.IMPLEMENTATION, feedback=f"It was not published: {hold.reason}", summary=""
        )
    elif hold and hold.code is HoldCode.PICK and task.contest:
        task = task.but(contest=task.contest.reopened(), feedback="The operator chose no candidate; see their note.")
    elif task.contest and task.contest.winner and task.stage is Stage.IMPLEMENTATION and task.spec.command is not None:
        task = redo(task)
    elif hold and hold.code is HoldCode.PLAN_APPROVAL:
        task = task.but(stage=Stage.PLAN, feedback="The operator did not approve the plan; see their note.")
    elif hold and hold.code is HoldCode.CI_FAILED:
        task = task.but(stage=Stage.REVISION).following(owes_reply=True)
    elif task.pr and task.pr.state == "closed":
        task = task.but(stage=Stage.IMPLEMENTATION, pr=None)
    return Move(task, "resolved", f"queued again: {note}" if note else "queued again")


def respecified(task: Task, spec: Spec, *, stood_in_for: bool = False) -> Move:
    if spec.unread_blockers:  # those that were known stay
        known = tuple(dict.fromkeys([*task.spec.depends_on, *spec.depends_on]))
        spec = spec.but(depends_on=known, closed_blockers=task.spec.closed_blockers)
    if task.plan_approved and task.awaits_implementation and not task.claim and spec.digest != task.spec.digest:
        task = task.but(
            stage=Stage.PLAN, plan_approved=False, feedback="The task has changed since this plan was approved."
        )
    means = ("depends_on", "policy") if task.failed else ()
    mended = not task.is_issue and any(
        getattr(spec, name) != getattr(task.spec, name) for name in ("command", "body", *means)
    )
    if task.hold and task.hold.code is HoldCode.UNTRUSTED:  # it may have been labelled again
        return Move(task.but(spec=spec, hold=None), "updated", "the issue has changed")
    if mended and task.given_up and not stood_in_for:
        return Move(revive(task.but(spec=spec)).task, "resolved", "queued again, as its manifest entry has changed")
    return Move(task.but(spec=spec), "updated", "the issue has changed" if task.is_issue else "its entry has changed")


def approved(task: Task) -> Move:
    """What is approved is exactly what is there now: this plan, this patch or this text."""
    assert task.hold
    code, task = task.hold.code, task.but(hold=None)
    if code is HoldCode.PROTECTED:
        task = task.at(waived=task.commits.patch)
    elif code is HoldCode.PLAN_APPROVAL:
        task = task.but(plan_approved=True)
    elif code is HoldCode.UNTRUSTED:
        task = task.but(approved_text=task.spec.digest)
    return Move(task, "approved", "approved by the operator")
