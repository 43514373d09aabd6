"""Says which finished tasks can still bear on a decision, so that a dispatch need not read the others.

A **settled** task is complete, and bears on another task only if that one names it.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.project_state import ProjectState

RECENT_TASKS = 100
"""How many of the last tasks to complete are used to estimate how long the next ones will take."""


def settled_at(task: Task) -> datetime | None:
    spec = task.spec
    bears_on_others = spec.policy.fallback or spec.cycle_order or (spec.blocks and task.stack)
    return task.finished_at if task.complete and not task.claim and not bears_on_others else None


def with_those_named(
    tasks: Iterable[Task], state: ProjectState, settings: Settings, read: Callable[[Collection[str]], list[Task]]
) -> dict[str, Task]:
    """Add the settled tasks that these tasks, the project or its settings name. `read` gets tasks by their keys."""
    found, extra = {task.key: task for task in tasks}, settings.dependencies.extra
    wanted = {*state.execution.tasks, *state.merging.unconfirmed}
    wanted |= {key for order in settings.dependencies.order for key in order}
    wanted |= {state.paused.except_for} if state.paused and state.paused.except_for else set()
    for task in found.values():
        spec = task.spec
        wanted.update(spec.depends_on, spec.cycle_order, task.stack, extra.get(task.key, ()))
        wanted |= {spec.policy.fallback} if spec.policy.fallback else set()
    while (missing := wanted - found.keys()) and (more := read(missing)):
        found |= {task.key: task for task in more}
        wanted = {key for task in more for key in task.stack}  # one that was merged into its parent is found there
    return found
