"""Deals with a conflict between a task's work and its base."""

from collections.abc import Sequence
from functools import partial

from subsched_dagster.lifecycle import moves, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.stages.branches.branch import WorkConflict
from subsched_dagster.stages.context import Context, Result
from subsched_dagster.text import one_line
from subsched_dagster.workspace import history
from subsched_dagster.workspace.repository import task_ref


def on_conflict(context: Context, conflict: WorkConflict) -> Result:
    """Give a conflict to an agent, once, or else to a person.

    An agent never gets a branch that has a person's commits, which it would have to rewrite.
    """
    project, task, base, work = context.project, context.task, conflict.base, conflict.work
    if project.settings.conflicts != "agent" or task.commits.conflicted or conflict.has_theirs or task.spec.command:
        return Result(partial(working.conflicted, files=conflict.files))
    assert task.commits.base
    marked, files = history.with_conflict_markers(project.repository, work, task.commits.base, base.commit)
    if len(_with_markers(context, marked, files)) < len(files):  # a binary or deleted file shows an agent nothing
        return Result(partial(working.conflicted, files=files))
    project.repository.keep(task_ref(task.key, "head"), marked)
    return Result(partial(working.conflict_to_agent, marked=marked, base=base.commit, files=files or conflict.files))


def left_unresolved(context: Context, head: str) -> Result | None:
    """Return the result that holds the task, if the agent has left a conflict's markers in its work."""
    if files := _with_markers(context, head, context.task.commits.conflicted):
        reason = f"the agent left the conflict in {one_line(', '.join(files), 500)} unresolved"
        return Result(partial(moves.escalate, code=HoldCode.CONFLICT, reason=reason))
    return None


def _with_markers(context: Context, commit: str, files: Sequence[str]) -> list[str]:
    search = ("--literal-pathspecs", "grep", "-lzE", "^(<{7}|>{7}) ", commit, "--", *files)
    found = context.project.repository.git.attempt(*search).stdout if files else ""
    return [entry.partition(":")[2] for entry in found.split("\0") if entry]
