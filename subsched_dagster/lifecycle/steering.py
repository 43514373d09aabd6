"""How a person's commands and edits move a task. A command that does not fit the task raises `SubschedError`."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.competing import won
from subsched_dagster.lifecycle.following import NOT_PUBLISHED, pull_request_changed
from subsched_dagster.lifecycle.holds import APPROVABLE, FAILURES, NEED_A_NOTE, HoldCode
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.pull_request import Followup, Round
from subsched_dagster.lifecycle.reviewing import await_plan_approval
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Approvals, Counters, Task
from subsched_dagster.lifecycle.working import restarted
from subsched_dagster.text import one_line

_SEE_STATUS = "`subsched status` says what it needs"


def queued(project: str, key: str, spec: Spec) -> Move:
    return Move(Task(project=project, key=key, spec=spec), "queued", f"queued: {one_line(spec.title)}")


def requested(task: Task) -> Move:
    return Move(task.but(requested=True), "requested", "launched by hand, so it goes first")


def cancel(task: Task, by: str) -> Move:
    if task.complete:
        raise SubschedError(f"{task.name} is complete, so there is nothing to cancel")
    task = told_to_stop(task).but(cancellation=f"cancelled {by}").approving(merge=None)
    return Move(task, "cancelled", f"{task.cancellation}; the work is kept")


def told_to_stop(task: Task) -> Task:
    """Ask the task's run to stop and keep its work. A claim that no run has taken over yet is dropped."""
    return task.but(claim=task.claim.but(stop=True) if task.claim and task.claim.run_id else None)


def uncancel(task: Task, settings: Settings) -> Move:
    """End a cancellation. A failed task gets new attempts; one that waited for a person waits again."""
    if not task.cancelled:
        raise SubschedError(f"{task.name} is not cancelled")
    task = task.but(cancellation=None)
    if task.pr and task.pr.state == "closed":
        return pull_request_changed(task, task.pr)
    hold = task.hold.covers if task.hold and task.hold.code is HoldCode.PR_CLOSED else task.hold
    if hold and not hold.until and hold.code not in FAILURES:
        return Move(task.but(hold=hold), "needs_human", f"still needs a human: {hold.reason}")
    if task.awaits_implementation and settings.workflow.plan_approval == "human" and not task.approvals.plan:
        return await_plan_approval(task)  # a cancellation by 1.0.0 has erased the hold
    return Move(task.but(hold=None, counters=Counters()), "resolved", "queued again")


def approve(task: Task, note: str | None = None, by: str = "the operator") -> Move:
    """Approve exactly what the task waits with now: this plan, this patch or this text."""
    if (code := task.hold_code) not in APPROVABLE:
        raise SubschedError(f"{task.name} waits for no approval; {_SEE_STATUS}")
    if code is HoldCode.PROTECTED:
        task = task.approving(waived=task.commits.patch)
    elif code is HoldCode.PLAN_APPROVAL:
        task = task.approving(plan=True)
    else:
        task = task.approving(text=task.spec.digest)
    return Move(_with_note(task, note).but(hold=None), "approved", f"approved by {by}")


def named(task: Task) -> Task:
    """Approve the text that an issue has when the operator first names it by its number, and no later text."""
    if task.approvals.text is not None or task.brief is not None:
        return task
    return _without_distrust(task).approving(text=task.spec.digest)


def pick(task: Task, slot: int, settings: Settings, by: str = "the operator") -> Move:
    if not (task.contest and task.hold_code is HoldCode.PICK):
        raise SubschedError(f"{task.name} waits for no choice; {_SEE_STATUS}")
    if slot not in (slots := [candidate.slot for candidate in task.contest.successes]):
        raise SubschedError(f"slot {slot} has no finished work; choose one of {', '.join(map(str, slots))}")
    return won(task, slot, f"{by} chose it", settings)


def resolve(task: Task, note: str | None = None) -> Move:
    """Answer a hold, and give the task new attempts. At an approval or a choice, this sends the work back."""
    if note and can_go_again(task):
        return next_round(task, f"queued again: {note}", note)
    lacks_agents = task.counters.agent_failures and not (task.hold_code or task.claim or task.complete)
    if not (task.given_up or lacks_agents):
        raise SubschedError(f"{task.name} has no hold that a note can lift; {_SEE_STATUS}")
    if not note and task.hold_code in NEED_A_NOTE:
        accept = "pick" if task.hold_code is HoldCode.PICK else "approve"
        raise SubschedError(
            f"resolving {task.name} sends its work back, so the note must say what to change; "
            f"`subsched {accept} {task.key}` accepts the work"
        )
    revived = _with_note(_revived(task), note)
    if note and task.hold and task.hold.code is HoldCode.PUSH_REFUSED:  # in case the same push is refused again
        revived = revived.but(feedback=NOT_PUBLISHED + task.hold.reason)
    if note and task.hold and task.hold.code is HoldCode.AGENT_ASKED and task.hold.detail:
        revived = revived.told(f"The last note above answers this question:\n\n{task.hold.detail}")
    return Move(revived, "resolved", f"queued again: {note}" if note else "queued again")


def retry(task: Task, note: str | None, settings: Settings) -> Move:
    """Try again whatever has stopped: a cancelled task, a failure, a refused push, or an issue whose work is merged."""
    if task.cancelled:
        return uncancel(_with_note(task, note), settings)
    if can_go_again(task):
        return next_round(task, "queued again, for a new round", note)
    if task.hold_code is HoldCode.REJECTED and task.stage is Stage.PULL_REQUEST and not note:
        return Move(task.but(hold=None), "resolved", "queued again, to push the same commit")
    return resolve(task, note)


def can_go_again(task: Task) -> bool:
    return task.complete and not task.claim and task.pr is not None and task.pr.state == "merged"


def next_round(task: Task, message: str, note: str | None = None) -> Move:
    """Start a merged task afresh, on a new branch. It keeps its history, and what has been said on the forge."""
    assert task.pr
    said = ("heard", "comment_digest", "announced", "flagged")
    kept = ("project", "key", "spec", "version", "dispatches", "results", "notes", "brief", "worked_ms", "retries")
    again = Task(
        **{name: getattr(task, name) for name in kept},
        rounds=(*task.rounds, Round(url=task.pr.url, summary=task.summary)),
        approvals=Approvals(text=task.approvals.text),
        followup=Followup(**{name: getattr(task.followup, name) for name in said}),
    )
    return Move(_with_note(again, note), "new_round", message)


def respecified(task: Task, spec: Spec, *, stood_in_for: bool = False) -> Move:
    """Take in an edited issue or manifest entry. `stood_in_for` says that the task's fallback has taken over."""
    if spec.unread_blockers:  # those that were known stay
        known = tuple(dict.fromkeys([*task.spec.depends_on, *spec.depends_on]))
        spec = spec.but(depends_on=known, closed_blockers=task.spec.closed_blockers)
    # A pass reads its issue again while the task is only reserved for it, so a reservation is given up.
    running = task.claim and task.claim.run_id
    if task.approvals.plan and task.awaits_implementation and not running and spec.digest != task.spec.digest:
        feedback = "The task has changed since this plan was approved."
        task = task.but(stage=Stage.PLAN, feedback=feedback, claim=None).approving(plan=False)
    held = task.but(cancellation=None)  # an edit answers the hold beneath a cancellation too
    cures = ("command", "body", "depends_on", "policy") if held.failed else ("command", "body")
    cured = not task.is_issue and any(getattr(spec, name) != getattr(task.spec, name) for name in cures)
    task = task.approving(merge=None) if spec.closed and not task.spec.closed else task
    task = _without_distrust(task).but(spec=spec)  # it may have been labelled again
    if cured and held.given_up and not stood_in_for:
        task = _revived(task)
        if not task.cancelled:
            return Move(task, "resolved", "queued again, as its manifest entry has changed")
    return Move(task, "updated", "the issue has changed" if task.is_issue else "its entry has changed")


def _revived(task: Task) -> Task:
    """Lift the hold, reset the counters, and put the task at a stage from which it can get past that hold."""
    code, reason = (task.hold.code, task.hold.reason) if task.hold else (None, "")
    if task.hold and task.hold.rival:
        task = task.having_heard(f"pull:{task.hold.rival}")
    task = task.but(hold=None, counters=Counters())
    if code is HoldCode.CONFLICT:  # the same commits would conflict again
        return restarted(task).told(f"An earlier attempt was dropped, because {reason}. Start again.")
    if code in (HoldCode.REJECTED, HoldCode.PROTECTED):
        return task.at(squash=True).but(
            stage=Stage.IMPLEMENTATION, feedback=NOT_PUBLISHED + reason, summary="", title=""
        )
    if code is HoldCode.PICK and task.contest:
        return task.but(contest=task.contest.reopened(), feedback="The operator chose no candidate; see their note.")
    if task.contest and task.contest.winner and task.stage is Stage.IMPLEMENTATION and task.spec.command is not None:
        return restarted(task)
    if code is HoldCode.PLAN_APPROVAL:
        return task.but(stage=Stage.PLAN, feedback="The operator did not approve the plan; see their note.")
    if code is HoldCode.CI_FAILED:
        return task.but(stage=Stage.REVISION).following(owes_reply=True)
    if task.pr and task.pr.state == "closed":
        return task.but(stage=Stage.IMPLEMENTATION, pr=None)
    return task


def _with_note(task: Task, note: str | None) -> Task:
    return task.but(notes=(*task.notes, note)) if note else task


def _without_distrust(task: Task) -> Task:
    """Lift the hold on an outsider's text. The next pass checks the text again."""
    return task.but(hold=None) if task.hold and task.hold.code is HoldCode.UNTRUSTED else task
