"""What it means for a task that its pull request has been merged, closed or reopened."""

from collections.abc import Callable
from functools import partial

from subsched_dagster.core import reviewing, workflow
from subsched_dagster.core.task import PullRequest, Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.project import Project


def on_state_change(project: Project, seen: Task, pr: PullRequest) -> Callable[[Task], Move]:
    github = project.github
    stacked = pr.base.startswith("subsched/") and pr.base != github.base_name
    if stacked and pr.state == "merged" and not _is_carried(project, seen, pr):
        return lambda task: workflow.orphaned(
            task.following(merged_aside=True), f"{pr.url} was merged only into {pr.base}"
        )
    if stacked and pr.state == "closed" and github.fetch_named(pr.base) is None:
        feedback = github.people.review_feedback(pr.number)

        def replace(task: Task) -> Move:
            move = workflow.orphaned(task, f"GitHub closed {pr.url} with the branch beneath it")
            unheard = {name: text for name, text in feedback.items() if name not in task.followup.heard}
            return reviewing.commented(move.task, unheard) if unheard else move

        return replace
    return partial(workflow.pull_request_changed, pr=pr)


def _is_carried(project: Project, task: Task, pr: PullRequest) -> bool:
    """Merged into a branch whose own pull request is still open, so its work will reach the base with that."""
    parents = [parent for parent in map(project.task, task.stack) if parent.branch == pr.base]
    return any(parent.pr and project.github.pull_request(parent.pr).state == "open" for parent in parents)
