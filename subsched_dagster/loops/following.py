"""Follows each open pull request: its merge, its stack, its conflicts, people's reviews and CI."""

from datetime import timedelta
from functools import partial

from subsched_dagster.forges.base import Ci
from subsched_dagster.lifecycle import following
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import parents_of, signature
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.conversation import hear_commands
from subsched_dagster.loops.reading import working_board
from subsched_dagster.loops.status_comments import update_status_comments
from subsched_dagster.loops.troubles import for_each_task, unless_forbidden
from subsched_dagster.project import Project
from subsched_dagster.scheduling.board import Board
from subsched_dagster.stages.merge import on_state_change
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line

CI_START = timedelta(minutes=2)
"""How long a new commit may have no checks before the repository is taken to have no CI."""
CI_PATIENCE = timedelta(hours=3)
"""How long a check may be pending before the others are judged without it."""


def follow_pull_requests(project: Project) -> None:
    """Follow each task's pull request, then act on people's commands, and update the status comments."""
    board = working_board(project)
    planned = (board.tasks.get(key) for key in [*board.plan.tasks, *board.plan.held])  # a parent before its stack
    chosen = [task for task in planned if task and task.pr and not task.complete and not task.claim]
    for_each_task(project, "follow its pull request", board.tasks.values(), chosen, partial(_follow, project, board))
    hear_commands(project)
    update_status_comments(project)


def _follow(project: Project, board: Board, seen: Task) -> None:
    assert seen.pr
    pr = project.forge.host.pull_request(seen.pr)
    if pr.state != seen.pr.state:
        step: Step | None = on_state_change(project, seen, pr)
    else:
        if pr != seen.pr:
            seen = apply_step(project.store, seen, partial(following.pull_request_updated, pr=pr))
        step = _next_step(project, seen, pr, board) if following.is_followed(seen) else None
    if step:
        apply_step(project.store, seen, step)


def _next_step(project: Project, task: Task, pr: PullRequest, board: Board) -> Step | None:
    """Return the step that an open pull request calls for. Its stack goes first, then reviews, conflicts and CI."""
    store, forge = project.store, project.forge
    if task.stack:
        # Read again, as this poll may just have seen a parent change.
        parents = parents_of(board.plan.needs.get(task.key, ()), working_board(project).tasks)
        if any(parent.pr and parent.pr.state == "closed" for parent in parents.values()):
            return None
        if signature(parents) != task.stack:
            return following.stack_changed
    feedback = unless_forbidden(store, task.project, "reviews", lambda: forge.people.review_feedback(pr.number)) or {}
    if new := following.unheard(task, feedback):
        return partial(following.commented, feedback=new)
    if pr.mergeable is False and task.followup.unmergeable != (mark := f"{pr.head} {forge.host.fetch_base().commit}"):
        # An adopted pull request may have no work here but its branch.
        tip = None if task.commits.head else forge.host.fetch_branch(task)
        return partial(following.unmergeable, mark=mark, tip=tip)
    if project.settings.execution.ci_monitoring:
        return unless_forbidden(store, task.project, "CI", lambda: _ci_step(forge.ci, task, pr, board))
    return None


def _ci_step(ci: Ci, task: Task, pr: PullRequest, board: Board) -> Step | None:
    """Return the step that records a change in CI, or that has a failure repaired unless the base has it too."""
    age = board.now - (task.followup.pushed_at or board.now - CI_PATIENCE)
    checks = ci.of(pr.head)
    failed = [check for check in checks if check.state == "failed"]
    if age < CI_PATIENCE and (any(check.state == "pending" for check in checks) or (not checks and age < CI_START)):
        state = "pending"
    elif not failed:
        state = "none" if not checks else "passed" if all(check.state == "passed" for check in checks) else "no result"
    else:
        on_base = {check.name for check in ci.of(pr.base) if check.state == "failed"}
        if own := [check for check in failed if check.name not in on_base]:
            if task.hold:
                return None
            logs = "\n\n".join(f"{check.name}:\n{ci.log(check)}" for check in own[:5])
            names = [check.name for check in own]
            return lambda task: following.ci_failed(task, pr.head, names, logs, board.settings)
        state = f"failed on {pr.base} too, so not repaired: {one_line(', '.join(check.name for check in failed))}"
    return None if state == task.followup.ci else partial(following.ci_changed, state=state)


def apply_step(store: Store, seen: Task, step: Step) -> Task:
    """Apply a step and return the stored task. If the task has changed since it was `seen`, do nothing."""
    with store.write() as ledger:
        task = ledger.task(seen.project, seen.key)
        return ledger.apply(step(task)) if task.version == seen.version else seen
