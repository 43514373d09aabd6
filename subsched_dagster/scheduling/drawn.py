"""Turns the plan into a graph that can be drawn, for Dagster's lineage view and for the board."""

from collections.abc import Iterable
from dataclasses import dataclass

from subsched_dagster.graph.cycles import JOIN
from subsched_dagster.graph.plan import Plan
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.scheduling.situation import Situation

_STATES = {
    Status.NEEDS_HUMAN: "Needs you",
    Status.BLOCKED: "Blocked",
    Status.READY_FOR_REVIEW: "Ready for review",
    Status.COMPLETE: "Done",
    Status.CANCELLED: "Cancelled",
    Status.SKIPPED: "Skipped",
    Status.FAILED: "Failed",
}


def drawn_edges(plan: Plan) -> dict[str, list[str]]:
    """Return the tasks that go directly before each planned task, as a graph without cycles.

    Of a cycle, only the edges that follow the listed order are kept.
    """
    keys = [key for key in plan.nodes if not key.startswith(JOIN)]
    position = {key: number for number, key in enumerate(keys)}
    tangle = {key: cycle for cycle in plan.cycles if cycle.resolution == "user_required" for key in cycle.members}

    def closes_cycle(before: str, after: str) -> bool:
        return before in tangle and tangle[before] is tangle.get(after) and position[before] >= position[after]

    return {
        key: [
            before
            for before in dict.fromkeys([*plan.needs[key], *(edge.before for edge in plan.follows.get(key, ()))])
            if before in position and not closes_cycle(before, key)
        ]
        for key in keys
    }


@dataclass(frozen=True)
class DrawnTask:
    """A node of the graph."""

    view: TaskView
    before: list[str]
    group: str
    """Its wave, in a form that Dagster takes for a group's name."""


def drawn_tasks(situation: Situation, views: Iterable[TaskView]) -> list[DrawnTask]:
    """Return the planned ones of these tasks, with their edges."""
    edges = drawn_edges(situation.plan)
    return [
        DrawnTask(view, edges[key], "held_by_a_cycle" if key in situation.plan.held else f"wave_{view.wave}")
        for view in views
        if (key := view.task.key) in edges
    ]


def state_of(view: TaskView) -> str:
    """Return a task's state in a word or two. A running task's stays the same from stage to stage."""
    if view.task.claim and not view.task.cancelled:
        return "Running"
    return _STATES.get(view.status, "Waiting" if view.wait else "Up next")
