"""The rules of order and of the barrier between waves. `dispatch` and the simulation both use these."""

from collections.abc import Sequence

from subsched_dagster.config.waves import Barrier
from subsched_dagster.graph.model import key_order
from subsched_dagster.graph.plan import Plan

STRAGGLER_FACTOR = 2
Rank = tuple[int, int, tuple[bool, int, str]]


def rank(plan: Plan, key: str) -> Rank:
    """Return a ready task's place in the queue. The lowest starts first."""
    return (-plan.nodes[key].priority, -plan.remaining_ms.get(key, 0), key_order(key))


def patience_ms(barrier: Barrier, finished: Sequence[float]) -> float:
    """Return how long a task may hold up the next wave, given the sorted durations of its wave's finished tasks."""
    if barrier != "adaptive" or not finished:
        return float("inf")
    return STRAGGLER_FACTOR * (finished[len(finished) // 2] + finished[(len(finished) - 1) // 2]) / 2
