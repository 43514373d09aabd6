"""How each result moves a task. Every function returns the new task and the words for its event."""

from collections.abc import Sequence
from dataclasses import dataclass

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.itinerary import delivers, is_on
from subsched_dagster.core.outcome import Outcome
from subsched_dagster.core.spec import Spec
from subsched_dagster.core.task import FAILURES, Commits, Counters, Hold, HoldCode, PullRequest, Stage, Task
from subsched_dagster.text import display, one_line

MAX_EMPTY_RESULTS = 2
NOTHING_CHANGED = "Your last attempt reported success but changed no file. Make the change, or say why you cannot."


SETBACKS = ("agent_failed", "retry", "gate_failed", "no_change", "interrupted", "changes_requested")


@dataclass(frozen=True)
class Move:
    task: Task
    event: str
    message: str


def escalate(task: Task, code: HoldCode, reason: str, covers: Hold | None = None) -> Move:
    task = task.but(hold=Hold(code=code, reason=reason, covers=covers))
    if task.skipped:
        return Move(task, "skipped", f"skipped, as it is optional: {reason}")
    if task.replaced:
        return Move(task, "failed", f"failed, so {display(task.spec.policy.fallback or '')} stands in: {reason}")
    return Move(task, "needs_human", f"needs a human: {reason}")


def complete(task: Task, message: str) -> Move:
    return Move(task.but(stage=None, hold=None, feedback="").following(description={}), "completed", message)


def stopped(task: Task) -> Move:
    return Move(task, "stopped", "stopped; the work is kept")


def implemented(task: Task, outcome: Outcome, head: str | None) -> Move:
    """`head` is the new work, or none if it leaves the base as it was."""
    task = task.but(last_summary=outcome.summary)
    if head:
        summary = "\n\n".join(dict.fromkeys(filter(None, [*task.summary.split("\n\n"), outcome.summary])))
        task = task if head == task.commits.verified else task.unapproved()
        task = task.at(head=head, verified=None, squash=False).counting(agent_failures={}, retries=0)
        task = task.but(stage=Stage.VERIFICATION, feedback="", summary=summary)
        return Move(task, "implemented", f"implemented: {one_line(outcome.summary)}".removesuffix(": "))
    if task.spec.command is not None or task.added:
        return complete(
            task,
            f"complete: it added {len(task.added)} tasks" if task.added else "complete: the command changed nothing",
        )
    task = task.counting(empty_results=task.counters.empty_results + 1).but(feedback=NOTHING_CHANGED)
    if task.counters.empty_results >= MAX_EMPTY_RESULTS:
        return escalate(task, HoldCode.NO_CHANGE, f"the agent changed nothing, twice: {one_line(outcome.summary)}")
    return Move(task, "no_change", "the agent changed nothing; asking once more")


def gate_passed(task: Task, patch: str, settings: Settings) -> Move:
    task = task.at(verified=task.commits.head, patch=patch, conflicted=()).counting(verification_failures=0)
    if is_on(Stage.PR_REVIEW, task, settings):
        return Move(task.but(stage=Stage.PR_REVIEW), "gate_passed", "passed the gate")
    return ready_to_deliver(task, settings, "gate_passed", "passed the gate")


def ready_to_deliver(task: Task, settings: Settings, event: str, message: str) -> Move:
    if not delivers(task, settings):
        return complete(task, f"{message}; not pushed, see `subsched checkout {task.key}`")
    return Move(task.but(stage=Stage.PULL_REQUEST), event, message)


def gate_failed(task: Task, failure: str, output: str, settings: Settings) -> Move:
    failures = task.counters.verification_failures + 1
    feedback = f"The gate failed on a clean checkout of your work: {failure}. The end of its output:\n\n{output}"
    task = task.counting(verification_failures=failures).but(stage=Stage.IMPLEMENTATION, feedback=feedback)
    if task.spec.command is not None or failures >= settings.execution.max_verification_failures:
        return escalate(task, HoldCode.GATE_FAILED, f"the gate failed: {failure}")
    return Move(task, "gate_failed", f"the gate failed, back to the agent: {failure}")


def conflicted(task: Task, files: Sequence[str]) -> Move:
    return escalate(task, HoldCode.CONFLICT, f"its change conflicts in {one_line(', '.join(files), 500)}")


def regate(task: Task, why: str) -> Move:
    task = task.counting(regates=task.counters.regates + 1).but(stage=Stage.VERIFICATION)
    return Move(task, "regate", f"{why}; rebasing and gating again")


def rebase_again(task: Task, why: str) -> Move:
    """For a task whose pull request is open."""
    return Move(
        task.but(stage=Stage.VERIFICATION, hold=None, finished_at=None), "restack", f"{why}; rebasing and gating again"
    )


def orphaned(task: Task, why: str) -> Move:
    stage = Stage.VERIFICATION if task.stage in (Stage.MERGE, Stage.PULL_REQUEST) else task.stage
    return Move(task.but(pr=None, stage=stage, finished_at=None), "restack", f"{why}; it gets a new pull request")


def pull_request_seen(task: Task, pr: PullRequest) -> Move:
    """It has all of the task's work."""
    return pull_request_changed(task.but(stage=Stage.MERGE).counting(regates=0), pr)


def pull_request_changed(task: Task, pr: PullRequest) -> Move:
    """The stage stays, so that a revision under way survives a close and a reopening."""
    hold, beneath = task.hold, _beneath_closing(_uncovered(task))
    task = task.seeing(pr).but(hold=hold if task.cancelled else beneath)
    if pr.state == "merged":
        return complete(task, f"merged: {pr.url}")
    if pr.state == "closed":
        reason = f"{pr.url} was closed unmerged; reopen it, or say what to change"
        return escalate(task, HoldCode.PR_CLOSED, reason, covers=beneath)
    return Move(task, "pr_opened", f"pull request open: {pr.url}")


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


def _uncovered(task: Task) -> Hold | None:
    return task.hold.covers if task.hold and task.cancelled else task.hold


def _beneath_closing(hold: Hold | None) -> Hold | None:
    return hold.covers if hold and hold.code is HoldCode.PR_CLOSED else hold


def await_plan_approval(task: Task) -> Move:
    return escalate(task, HoldCode.PLAN_APPROVAL, f"its plan waits for you (`subsched checkout {task.key}` has it)")


def delayed(task: Task, why: str) -> Move:
    return Move(task.counting(delays=task.counters.delays + 1), "delayed", f"delayed: {why}")


def redo(task: Task) -> Task:
    """Start over on the base, or on the task's branch if a person has pushed to it."""
    pushed = task.commits.pushed if task.commits.theirs is None else None
    return task.but(stage=Stage.IMPLEMENTATION, commits=Commits(pushed=pushed), summary="", contest=None)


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


def unless_cancelled(move: Move, before: Task) -> Move:
    """A cancel outlives whatever result arrives after it, except a delivery that has happened."""
    if before.hold and before.cancelled and not move.task.complete:
        hold = before.hold.but(covers=_uncovered(move.task) or before.hold.covers)
        return Move(move.task.but(hold=hold), move.event, move.message)
    return move
