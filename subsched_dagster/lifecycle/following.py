"""Following."""

from collections.abc import Mapping, Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Move, _beneath_closing, _uncovered, complete, escalate
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import head, one_line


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


MAX_COMMENT_ROUNDS = 10  # a review bot could answer every push, all night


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
