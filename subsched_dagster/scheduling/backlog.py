"""Turns the stored tasks into a plan, with all that has been learned since they were queued."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import takewhile
from statistics import median

from subsched_dagster.config.settings import Settings
from subsched_dagster.graph.model import Node, TooManyEdges, key_order
from subsched_dagster.graph.paths import overlap
from subsched_dagster.graph.plan import Plan, make_plan
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.fallbacks import Fallbacks
from subsched_dagster.scheduling.horizon import RECENT_TASKS
from subsched_dagster.scheduling.project_state import NEVER

DEFAULT_AGENT_MS, DEFAULT_SHELL_MS = 15 * 60_000, 60_000
_Writes = tuple[tuple[str, float], ...]
CHANGED_SO_FAR = 0.9
"""The confidence that an unfinished task will write again what it has written."""


def plan_backlog(tasks: Mapping[str, Task], planned: Iterable[str], settings: Settings) -> Plan:
    orders = orders_of(tasks, settings)
    nodes = nodes_of(tasks, with_whole_orders(set(planned), tasks, orders), settings)
    plan = _plan(nodes, orders)
    if over := {key for key in plan.held if tasks.get(key) and (tasks[key].complete or tasks[key].spec.closed)}:
        # A finished task keeps its wave, but no cycle runs through it.
        return _plan(
            tuple(node._replace(depends_on=(), reads=()) if node.key in over else node for node in nodes), orders
        )
    return plan


def orders_of(tasks: Mapping[str, Task], settings: Settings) -> tuple[tuple[str, ...], ...]:
    return (*settings.dependencies.order, *sorted({task.spec.cycle_order for task in tasks.values()} - {()}))


def with_whole_orders(planned: set[str], tasks: Mapping[str, Task], orders: Iterable[Sequence[str]]) -> set[str]:
    """Add the other members of each ordered cycle that has one in the plan, or the order would not fit the cycle."""
    return planned | {key for order in orders if not planned.isdisjoint(order) for key in order if key in tasks}


@lru_cache(maxsize=16)  # most ticks find the backlog as it was
def _plan(nodes: tuple[Node, ...], orders: Sequence[Sequence[str]]) -> Plan:
    try:
        return make_plan(nodes, orders)
    except TooManyEdges:  # queueing refuses this, but what tasks change later can add up to it
        return make_plan([node._replace(reads=(), writes=()) for node in nodes], orders)


def nodes_of(tasks: Mapping[str, Task], planned: Iterable[str], settings: Settings) -> tuple[Node, ...]:
    more: dict[str, list[str]] = defaultdict(
        list, {key: list(refs) for key, refs in settings.dependencies.extra.items()}
    )
    for task in tasks.values():
        for key in task.spec.blocks:
            more[key].append(task.key)
    fallbacks = Fallbacks(tasks)
    scores = {label.casefold(): score for label, score in settings.queue.priority.label_scores.items()}
    estimate = _Estimates(tasks.values())

    def node(task: Task) -> Node:
        spec, depends_on = task.spec, task.spec.depends_on
        if task.key in more or spec.conditions:
            depends_on = tuple(
                key for key in dict.fromkeys([*depends_on, *more.get(task.key, ())]) if _stands(task, key, tasks)
            )
        writes = _writes(task)
        if fallbacks:
            depends_on, writes = _with_fallbacks(task, depends_on, writes, fallbacks)
        scored = [scores[name] for label in spec.labels if (name := label.casefold()) in scores] if scores else ()
        reads, priority = tuple(spec.reads.items()), max(scored, default=spec.priority)
        # A task that has been given up writes nothing, so nothing that reads its files waits for it.
        given_up = task.stage and not task.claim and (spec.closed or task.cancelled or task.skipped)
        return Node(
            task.key,
            depends_on,
            reads,
            () if given_up else writes,
            spec.in_base,
            spec.source,
            0 if task.key in fallbacks.idle else estimate(task),
            priority,
        )

    return tuple(
        node(tasks[key]) for key in sorted(planned, key=lambda key: (tasks[key].spec.position, key_order(key)))
    )


def _with_fallbacks(
    task: Task, depends_on: tuple[str, ...], writes: _Writes, fallbacks: Fallbacks
) -> tuple[tuple[str, ...], _Writes]:
    """Return a task's dependencies and files, with fallbacks counted.

    A fallback follows its primary. Once it steps in, it takes over the primary's dependents and files.
    """
    primaries = fallbacks.primaries(task.key)
    stand_ins = (each for key in depends_on for each in takewhile(task.key.__ne__, fallbacks.stand_ins(key)))
    depends_on = tuple(dict.fromkeys([*depends_on, *stand_ins, *(primary.key for primary in primaries)]))
    if task.key in fallbacks.idle or task.replaced:
        return depends_on, ()
    inherited = {path: sure for primary in primaries for path, sure in primary.spec.writes.items()}
    return depends_on, tuple((inherited | dict(writes)).items())


def _writes(task: Task) -> _Writes:
    if not task.changed and not task.complete and not task.planned_files:
        return tuple(task.spec.writes.items())
    if task.stage in (Stage.MERGE, None):  # what it really changed replaces what it was expected to
        return tuple((path, 1.0) for path in task.changed)
    planned = () if task.stage in (Stage.PLAN, Stage.PLAN_REVIEW) else task.planned_files  # once the plan is approved
    return tuple((dict.fromkeys([*planned, *task.changed], CHANGED_SO_FAR) | task.spec.writes).items())


def _stands(task: Task, blocker: str, tasks: Mapping[str, Task]) -> bool:
    """Whether a dependency still holds. A conditional one ends when its task is gated without writing the file."""
    output, other = task.spec.conditions.get(blocker), tasks.get(blocker)
    if output is None or other is None or other.stage not in (Stage.PULL_REQUEST, Stage.MERGE, None):
        return True
    return any(overlap(output, path) for path in other.changed)


class _Estimates:
    """Estimates a task's time: its stated one, scaled by how such have turned out, or the median of its kind."""

    def __init__(self, tasks: Collection[Task]) -> None:
        complete = (task for task in tasks if task.stage is None)
        recent = nlargest(RECENT_TASKS, complete, key=lambda task: (task.finished_at or NEVER, task.key))
        done = [
            task
            for task in (*recent, *(task for task in tasks if task.stage is Stage.MERGE and task.is_issue))
            if task.worked_ms
        ]
        self._scale, self._usual = {}, {}
        for shell, default in ((True, DEFAULT_SHELL_MS), (False, DEFAULT_AGENT_MS)):
            kind = [task for task in done if (task.spec.command is not None) is shell]
            self._scale[shell] = median(
                [task.worked_ms / task.spec.estimate_ms for task in kind if task.spec.estimate_ms] or [1]
            )
            self._usual[shell] = median([task.worked_ms for task in kind] or [default])

    def __call__(self, task: Task) -> int:
        shell, stated = task.spec.command is not None, task.spec.estimate_ms
        return round(self._usual[shell] if stated is None else stated * self._scale[shell])
