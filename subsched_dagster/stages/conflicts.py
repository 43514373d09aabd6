"""What happens when a task's work conflicts with its base."""

from functools import partial

from subsched_dagster.core import workflow
from subsched_dagster.core.task import HoldCode, Stage, Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.context import Context, Result
from subsched_dagster.text import one_line
from subsched_dagster.workspace import history
from subsched_dagster.workspace.repository import task_ref


def on_conflict(context: Context, conflict: history.Conflict, base: Base, work: str) -> Result:
    """An agent gets one try. It is never given a branch that has a person's commits, which it would have to rewrite."""
    project, task = context.project, context.task
    if project.settings.conflicts != "agent" or task.commits.conflicted or task.commits.theirs or task.spec.command:
        return Result(partial(workflow.conflicted, files=conflict.files))
    assert task.commits.base
    marked, files = history.with_conflict_markers(project.repository, work, task.commits.base, base.commit)
    project.repository.keep(task_ref(task.key, "head"), marked)
    names = one_line(", ".join(files or conflict.files), 2000)

    def move(task: Task) -> Move:
        feedback = f"Your work conflicts with the new base in {names}. Resolve the markers, keeping what both meant."
        task = task.at(head=marked, base=base.commit, squash=True, conflicted=tuple(files or conflict.files))
        return Move(
            task.but(stage=Stage.REVISION, feedback=feedback), "conflict", f"conflicts in {names}; an agent tries first"
        )

    return Result(move)


def left_unresolved(context: Context, head: str) -> Result | None:
    if not (files := context.task.commits.conflicted):
        return None
    found = context.project.repository.git.attempt(
        "--literal-pathspecs", "grep", "-lE", "^(<{7}|>{7}) ", head, "--", *files
    )
    if found.stdout:
        reason = f"the agent left the conflict in {one_line(', '.join(files), 500)} unresolved"
        return Result(partial(workflow.escalate, code=HoldCode.CONFLICT, reason=reason))
    return None
