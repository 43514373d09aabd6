"""Finds the tasks that wait for other tasks, and those that can never start until a person acts."""

from collections.abc import Mapping
from functools import cache

from subsched_dagster.lifecycle.stacks import can_carry
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.text import display, head

_WAITING = Status.WAITING_DEPENDENCY
_DEAD_ENDS = {
    "not_planned": "was closed as not planned; reopen it or remove the dependency",
    "missing": "does not exist, or the token cannot read it; correct the dependency",
    "forbidden": "is refused to the token; authorize the token for its organization (SAML), or remove the dependency",
}


def dependency_waits(situation: Situation) -> dict[str, Wait]:
    plan, tasks, waits = situation.plan, situation.tasks, {}
    for key, cycle in plan.held.items():
        loop = head(" → ".join(map(display, cycle.path[:50])), 200)
        remedy = "remove one of its edges, or give its tasks an order in dependencies.order"
        waits[key] = Wait(f"held by the dependency cycle {loop}; {remedy}", Status.BLOCKED, code="DEPENDENCY_CYCLE")
    closed = situation.project.closed_refs | {key: task.spec.closed for key, task in tasks.items() if task.spec.closed}
    # What needs a replaced task also needs its fallback, by the plan.
    met = {key for key, task in tasks.items() if task.stage is None or (task.hold and (task.skipped or task.replaced))}
    met |= situation.fallbacks.unneeded | {key for key, how in closed.items() if how == "completed"}
    # In dependency order, so that each descendant can name the task at the root of its trouble.
    causes: dict[str, str] = {}
    stacking = situation.settings.dependencies.start == "stacked"
    name = cache(lambda need: display(need) if need in tasks else f"{display(need)} (not queued)")
    for key in plan.tasks:
        task = tasks[key]
        if task.stage is None:
            continue
        native = task.spec.closed_blockers
        unmet = [need for need in plan.needs[key] if need not in met and native.get(need) != "completed"]
        if stacking:
            unmet = [
                need for need in unmet if need in causes or not can_carry(tasks.get(need), task, situation.settings)
            ]
        if unmet:
            stuck = _dead_end(task, unmet, closed | native if native else closed, causes)
            waits[key] = stuck or Wait(f"waits for {', '.join(map(name, unmet[:10]))}", _WAITING, behind=unmet)
        if task.cancellation or (task.hold and task.needs_human and key not in situation.fallbacks.idle):
            causes[key] = f"{task.name}, which {'is cancelled' if task.cancelled else 'needs a human'}"
    return waits


def _dead_end(task: Task, unmet: list[str], closed: Mapping[str, str], causes: dict[str, str]) -> Wait | None:
    for need in unmet if closed or causes else ():
        if need in closed:
            causes[task.key] = f"{task.name}, which needs a human"
            return Wait(f"its blocker {display(need)} {_DEAD_ENDS[closed[need]]}", Status.NEEDS_HUMAN)
        if need in causes:
            causes[task.key] = causes[need]
            return Wait(f"blocked by {causes[need]}", Status.BLOCKED)
    return None
