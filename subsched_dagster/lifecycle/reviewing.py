"""How a plan, and the review of a plan or a change, move a task."""

from collections.abc import Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.itinerary import is_on
from subsched_dagster.lifecycle.moves import Move, escalate
from subsched_dagster.lifecycle.outcome import Review
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.lifecycle.working import advance
from subsched_dagster.text import one_line

APPROVAL_STANDS = "the approval stands, as the patch is the same"


def planned(task: Task, plan: str, files: Sequence[str], settings: Settings) -> Move:
    task = task.but(plan=plan, planned_files=tuple(files), feedback="").approving(plan=False)
    task = task.counting(agent_failures={})
    if is_on(Stage.PLAN_REVIEW, task, settings):
        return Move(task.but(stage=Stage.PLAN_REVIEW), "planned", "planned")
    return _plan_accepted(task, settings, "planned")


def plan_reviewed(task: Task, review: Review, settings: Settings) -> Move:
    task = task.counting(agent_failures={}).crediting("Reviewed", review.by)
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
    task = task.but(review=review).counting(agent_failures={}).crediting("Reviewed", review.by)
    if review.approves:
        task = task.approving(reviewed=task.commits.patch).counting(review_cycles=0)
        return advance(
            task, Stage.PR_REVIEW, settings, "reviewed", f"the change is approved: {one_line(review.summary)}"
        )
    cycles = task.counters.review_cycles + 1
    task = task.counting(review_cycles=cycles).but(stage=Stage.REVISION, feedback=review.as_feedback("change"))
    if cycles >= settings.execution.max_review_cycles:
        return escalate(
            task, HoldCode.REVIEW_LIMIT, f"changes were requested {cycles} times: {one_line(review.summary)}"
        )
    return Move(task, "changes_requested", f"the change needs revision: {one_line(review.summary)}")


def approval_stands(task: Task, settings: Settings) -> Move:
    """Skip the review of a change that a reviewer had approved before it was rebased."""
    return advance(task, Stage.PR_REVIEW, settings, "reviewed", APPROVAL_STANDS)


def await_plan_approval(task: Task) -> Move:
    return escalate(task, HoldCode.PLAN_APPROVAL, f"its plan waits for you (`subsched checkout {task.key}` has it)")
