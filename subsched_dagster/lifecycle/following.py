"""How news from the forge moves a task: its issue, its pull request, the reviews and CI."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Move, complete, escalate
from subsched_dagster.lifecycle.pull_request import PullRequest, Thread
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import count, head, one_line, tail

MAX_COMMENT_ROUNDS = 10  # a review bot could answer every push, all night
MAX_FEEDBACK = 40_000
NOT_PUBLISHED = "It was not published: "


def published(task: Task, pr: PullRequest, settings: Settings, now: datetime) -> Move:
    """Wait for the merge of the pull request that has just been opened or updated."""
    ci = "pending" if settings.execution.ci_monitoring else None
    task = task.following(owes_reply=False, asked_in=(), revised=False, pushed_at=now, ci=ci)
    return pull_request_found(task.but(feedback="") if task.feedback.startswith(NOT_PUBLISHED) else task, pr)


def pull_request_found(task: Task, pr: PullRequest) -> Move:
    """Wait for the merge of a pull request that has all of the task's work."""
    return pull_request_changed(task.but(stage=Stage.MERGE).counting(regates=0), pr)


def pull_request_changed(task: Task, pr: PullRequest) -> Move:
    """Take in a merge, a closing or a reopening. The stage stays, so a revision under way survives the last two."""
    hold = task.hold.covers if task.hold and task.hold.code is HoldCode.PR_CLOSED else task.hold
    task = task.seeing(pr).but(hold=hold)
    if pr.state == "merged":
        return complete(task, f"merged: {pr.url}")
    if pr.state == "closed":
        reason = f"{pr.url} was closed unmerged; reopen it, or say what to change"
        return escalate(task.approving(merge=None), HoldCode.PR_CLOSED, reason, covers=hold)
    return Move(task, "pr_opened", f"pull request open: {pr.url}")


def pull_request_updated(task: Task, pr: PullRequest) -> Move:
    """Take in a new head, base or mergeability."""
    return Move(task.seeing(pr), "updated", "its pull request has changed")


def merged_aside(task: Task, pr: PullRequest) -> Move:
    """Publish again the work of a pull request that was merged into a branch of its stack, and no further."""
    return _orphaned(task.following(merged_aside=True), f"{pr.url} was merged only into {pr.base}")


def closed_with_its_base(task: Task, why: str, feedback: Mapping[str, str]) -> Move:
    """Replace a pull request that the forge has closed. Review comments on it are still acted on."""
    move = _orphaned(task, why)
    return commented(move.task, new) if (new := unheard(task, feedback)) else move


def _orphaned(task: Task, why: str) -> Move:
    stage = Stage.VERIFICATION if task.stage in (Stage.MERGE, Stage.PULL_REQUEST) else task.stage
    if stage is Stage.VERIFICATION and not task.commits.head:  # an adopted pull request has left no work to gate
        stage = Stage.IMPLEMENTATION
    return Move(task.but(pr=None, stage=stage, finished_at=None), "restack", f"{why}; it gets a new pull request")


def is_followed(task: Task) -> bool:
    """Whether reviews, CI and conflicts on its pull request may move it now."""
    is_open = task.pr is not None and task.pr.state == "open"
    return is_open and task.stage is Stage.MERGE and task.hold_code in (None, HoldCode.CI_FAILED)


def stack_changed(task: Task) -> Move:
    return rebase_again(task, "a pull request beneath it has changed")


def unmergeable(task: Task, mark: str, tip: str | None) -> Move:
    """Rebase a pull request that conflicts with its base, once for each `mark` of head and base.

    `tip` is its branch, for an adopted pull request that has no other work here.
    """
    task = task.at(head=tip, pushed=tip, theirs=tip) if tip else task
    return rebase_again(task.following(unmergeable=mark), "it can no longer be merged")


def rebase_again(task: Task, why: str) -> Move:
    task = task.but(stage=Stage.VERIFICATION, hold=None, finished_at=None)
    return Move(task, "restack", f"{why}; rebasing and gating again")


def unheard(task: Task, feedback: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in feedback.items() if name not in task.followup.heard}


def takes_comments(task: Task) -> bool:
    """Whether comments on its pull request may move it now. They also join a revision that has yet to start."""
    is_open = task.pr is not None and task.pr.state == "open"
    return is_followed(task) or (is_open and task.stage is Stage.REVISION and not task.hold_code)


def commented(
    task: Task, feedback: Mapping[str, str], context: str = "", places: Sequence[Thread | None] = (None,)
) -> Move:
    """Send the task to revision for comments that it has not heard. `context` is what was said before them."""
    said = head("A maintainer commented on the pull request:\n\n" + "\n\n".join(feedback.values()), MAX_FEEDBACK)
    joins = task.stage is Stage.REVISION and task.followup.owes_reply
    task = in_revision(task.told(context).told(said).but(hold=None).having_heard(*feedback))
    task = task.following(asked_in=tuple(dict.fromkeys([*task.followup.asked_in, *places])))
    task = task.but(feedback=tail(task.feedback, 3 * MAX_FEEDBACK))
    return _bounded(task, joins, "review_comments", f"{count(len(feedback), 'comment')}, back to the agent")


def corrected(task: Task, passages: Sequence[str]) -> Move:
    """Send finished work back before it is published, because its issue now says more than the agent was told."""
    said = head("\n\n".join(passages), MAX_FEEDBACK)
    task = task.told(f"The issue has changed since you read it. Bring the work in line with this:\n\n{said}")
    task = task.but(stage=Stage.REVISION if task.pr else Stage.IMPLEMENTATION)
    return _bounded(task, False, "corrected", "the issue has changed meanwhile, back to the agent")


def _bounded(task: Task, joins: bool, event: str, message: str) -> Move:
    """Count a round of comments, unless these join one, and hold the task once there have been too many."""
    task = task.counting(comment_rounds=task.counters.comment_rounds + (not joins))
    if task.counters.comment_rounds > MAX_COMMENT_ROUNDS:
        reason = f"it has been revised for {MAX_COMMENT_ROUNDS} rounds of comments"
        return escalate(task, HoldCode.REVIEW_LIMIT, reason)
    return Move(task, event, message)


def push_refused(task: Task, reason: str, *, outside: bool) -> Move:
    """Hold a task that the forge will not take. `outside` says that the remedy is a permission, and no other change."""
    if outside and task.feedback.startswith(NOT_PUBLISHED):  # a person has left a note in case it was refused again
        task = task.at(squash=True).but(stage=Stage.IMPLEMENTATION)
        return Move(task, "sent_back", f"refused again, back to the agent with the note: {reason}")
    return escalate(task, HoldCode.PUSH_REFUSED if outside else HoldCode.REJECTED, reason)


def addressed(task: Task, rival: PullRequest) -> Move:
    reason = f"someone else's pull request already addresses it, so no agent was called: {rival.url}"
    return escalate(task, HoldCode.ADDRESSED, reason, rival=rival.number)


def no_longer_addressed(task: Task) -> Move:
    return Move(task.but(hold=None), "resolved", "queued again, as the other pull request was closed unmerged")


def ci_failed(task: Task, commit: str, names: Sequence[str], logs: str, settings: Settings) -> Move:
    failed, repairs = one_line(", ".join(names)), task.counters.ci_repairs
    task = task.but(feedback=f"These checks failed on the pull request:\n\n{logs}").following(ci="failed")
    if commit in task.followup.repaired:
        what = "only the title or the text; run it again" if task.followup.reworded else "nothing"
        reason = f"CI still fails ({failed}), and the repair changed {what}"
        return escalate(task, HoldCode.CI_FAILED, reason, detail=logs)
    if repairs >= settings.execution.max_ci_repairs:
        return escalate(task, HoldCode.CI_FAILED, f"CI still fails ({failed}) after {repairs} repairs", detail=logs)
    task = task.counting(ci_repairs=repairs + 1).following(repaired=(*task.followup.repaired, commit))
    return Move(in_revision(task), "ci_failed", f"CI failed, back to the agent: {failed}")


def ci_changed(task: Task, state: str, *, green: bool = False) -> Move:
    """Note a state of CI that needs no repair. A green run, such as a person's re-run, lifts the red one's hold."""
    task = task.but(hold=None) if green or state == "passed" else task
    return Move(task.following(ci=state), "ci", f"CI: {state}")


def in_revision(task: Task) -> Task:
    task = task.but(stage=Stage.REVISION, finished_at=None).following(owes_reply=bool(task.pr)).approving(merge=None)
    return task.counting(verification_failures=0, agent_failures={}, runtime_seconds=0)


def labelled(task: Task, name: str) -> Move:
    """Let an outsider's issue try again after a new label. Its next pass finds out whether a writer gave that."""
    return Move(task.but(hold=None).having_heard(name), "updated", "it has been labelled")
