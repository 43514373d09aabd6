"""Works out what a merged, closed or reopened pull request means for its task."""

from functools import partial

from subsched_dagster.forges.registry import kind_of
from subsched_dagster.lifecycle import following
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project


def on_state_change(project: Project, seen: Task, pr: PullRequest) -> Step:
    host = project.forge.host
    stacked = is_stack_branch(pr.base, seen.branch_prefix) and pr.base != host.base_name
    if stacked and pr.state == "merged" and not _is_carried(project, seen, pr):
        return partial(following.merged_aside, pr=pr)
    if stacked and pr.state == "closed" and host.fetch_named(pr.base) is None:
        feedback = project.forge.people.review_feedback(pr.number)
        why = f"{kind_of(project.settings).name} closed {pr.url} with the branch beneath it"
        return partial(following.closed_with_its_base, why=why, feedback=feedback)
    return partial(following.pull_request_changed, pr=pr)


def _is_carried(project: Project, task: Task, pr: PullRequest) -> bool:
    """Whether it was merged into a branch whose own pull request is still open, and will reach the base with that."""
    parents = [parent for parent in map(project.task, task.stack) if parent.branch == pr.base]
    return any(parent.pr and project.forge.host.pull_request(parent.pr).state == "open" for parent in parents)
