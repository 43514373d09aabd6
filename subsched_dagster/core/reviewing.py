"""How plans, verdicts, feedback and approvals move a task."""

from collections.abc import Mapping, Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.itinerary import is_on
from subsched_dagster.core.outcome import Review
from subsched_dagster.core.task import HoldCode, Stage, Task
from subsched_dagster.core.workflow import Move, await_plan_approval, escalate, ready_to_deliver
from subsched_dagster.text import head, one_line

MAX_COMMENT_ROUNDS = 10  # a review bot could answer every push, all night
APPROVABLE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.UNTRUSTED)
NEED_A_NOTE = (HoldCode.PLAN_APPROVAL, HoldCode.PROTECTED, HoldCode.PICK)
"""`resolve` turns the work down at these holds, which must not happen by a slip."""


def planned(task: Task, plan: str, files: Sequence[str], settings: Settings) -> Move:
    task = task.but(plan=plan, plan_approved=False, planned_files=tuple(files), feedback="").counting(agent_failures={})
    if is_on(Stage.PLAN_REVIEW, task, settings):
        return Move(task.but(stage=Stage.PLAN_REVIEW), "planned", "planned")
    return _plan_accepted(task, settings, "planned")


def plan_reviewed(task: Task, review: Review, settings: Settings) -> Move:
    task = task.counting(agent_failures={})
    if review.approves:
        return _plan_accepted(task, settings, f"the plan is approved: {one_line(review.summary)}")
    rejections = task.counters.plan_rejections + 1
    task = task.counting(plan_rejections=rejections).but(stage=Stage.PLAN, feedback=review.as_feedback("plan"))
    if rejections >= settings.workflow.limits.max_plan_revisions:
        return escalate(
            task, HoldCode.REVIEW_LIMIT, f"its plan was rejected {rejections} times: {one_line(review.summary)}"
        )
    return Move(task, "changes_requested", f"the plan needs changes: {one_line(review.summary)}")


def _plan_accepted(task: Task, settings: Settings, message: str) -> Move:
    task = task.but(stage=Stage.IMPLEMENTATION)
    if settings.workflow.plan_approval == "human":
        return await_plan_approval(task)
    return Move(task, "planned", message)


def change_reviewed(task: Task, review: Review, settings: Settings) -> Move:
    task = task.but(review=review).counting(agent_failures={})
    if review.approves:
        task = task.at(reviewed=task.commits.patch).counting(review_cycles=0)
        return ready_to_deliver(task, settings, "reviewed", f"the change is approved: {one_line(review.summary)}")
    cycles = task.counters.review_cycles + 1
    task = task.counting(review_cycles=cycles).but(stage=Stage.REVISION, feedback=review.as_feedback("change"))
    if cycles >= settings.execution.max_review_cycles:
        return escalate(
            task, HoldCode.REVIEW_LIMIT, f"changes were requested {cycles} times: {one_line(review.summary)}"
        )
    return Move(task, "changes_requested", f"the change needs revision: {one_line(review.summary)}")


def sent_back(task: Task, feedback: str, event: str, message: str) -> Move:
    """From an open pull request to revision."""
    task = task.but(stage=Stage.REVISION, feedback=feedback, finished_at=None).following(owes_reply=True)
    return Move(task.counting(verification_failures=0, agent_failures={}, runtime_seconds=0), event, message)


def commented(task: Task, feedback: Mapping[str, str]) -> Move:
    text = head("A maintainer reviewed the pull request:\n\n" + "\n\n".join(feedback.values()), 40_000)
    task = task.told(text).but(hold=None).following(heard=task.followup.heard.union(feedback))
    task = task.counting(comment_rounds=task.counters.comment_rounds + 1)
    move = sent_back(task, task.feedback, "review_comments", f"{len(feedback)} review comments, back to the agent")
    if task.counters.comment_rounds > MAX_COMMENT_ROUNDS:
        return escalate(
            move.task, HoldCode.REVIEW_LIMIT, f"it has been revised for {MAX_COMMENT_ROUNDS} rounds of comments"
        )
    return move


def ci_failed(task: Task, commit: str, names: Sequence[str], logs: str, settings: Settings) -> Move:
    failed, repairs = one_line(", ".join(names)), task.counters.ci_repairs
    task = task.but(feedback=f"These checks failed on the pull request:\n\n{logs}")
    if commit in task.followup.repaired:
        return escalate(task, HoldCode.CI_FAILED, f"CI still fails ({failed}), and the repair changed nothing")
    if repairs >= settings.execution.max_ci_repairs:
        return escalate(task, HoldCode.CI_FAILED, f"CI still fails ({failed}) after {repairs} repairs")
    task = task.counting(ci_repairs=repairs + 1).following(repaired=(*task.followup.repaired, commit))
    return sent_back(task, task.feedback, "ci_failed", f"CI failed, back to the agent: {failed}")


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
