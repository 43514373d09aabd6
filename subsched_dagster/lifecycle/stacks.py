"""Stacks: a task may build on its blockers' open pull requests, which are then called its parents."""

from collections.abc import Iterable, Mapping

from subsched_dagster.config.forge import DEFAULT_PREFIX
from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task


def can_carry(blocker: Task | None, task: Task, settings: Settings) -> bool:
    """Return whether the task may go on before this blocker is merged."""
    if settings.dependencies.start != "stacked" or not (blocker and blocker.pr and task.is_issue):
        return False
    return (
        blocker.pr.state == "open" and not blocker.hold_code and (blocker.stage is Stage.MERGE or task.pr is not None)
    )


def parents_of(needs: Iterable[str], tasks: Mapping[str, Task]) -> dict[str, Task]:
    """Return the needed tasks that have an unmerged pull request. One merged into its parent counts as that parent."""
    parents, pending, seen = {}, list(needs), set()
    while pending:
        if (key := pending.pop()) not in seen and (task := tasks.get(key)) and task.pr:
            seen.add(key)
            if task.complete:
                pending += task.stack
            elif task.spec.closed != "completed":
                parents[key] = task
    return dict(sorted(parents.items()))


def signature(parents: Mapping[str, Task]) -> dict[str, str]:
    """Return each parent's head commit, to be compared with `Task.stack`."""
    return {key: parent.pr.head for key, parent in parents.items() if parent.pr}


def is_stack_branch(name: str, prefix: str) -> bool:
    """Say whether a branch is one of subsched's own, under this prefix or the default one."""
    return name.startswith(tuple(start + kind for start in (prefix, DEFAULT_PREFIX) for kind in ("issue-", "base-")))


def chosen_base(task: Task, default: str) -> str | None:
    """Return the branch that a person has aimed the task's pull request at, if one has."""
    if not (task.pr and task.pr.base):
        return None
    current, written = task.pr.base, task.followup.base
    # The forge itself moves a pull request down its stack.
    in_stack = all(is_stack_branch(name, task.branch_prefix) for name in (current, written or current))
    return None if in_stack or current == (written or default) else current
