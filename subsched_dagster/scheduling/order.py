"""The rules of order and of the wave gates. `dispatch` and the simulation both use these."""

from collections.abc import Sequence

from subsched_dagster.config.waves import Barrier
from subsched_dagster.graph.model import key_order
from subsched_dagster.graph.plan import Plan

STRAGGLER_FACTOR = 2
Rank = tuple[int, int, tuple[bool, int, str]]


def rank(plan: Plan, key: str) -> Rank:
    """Lower starts first."""
    return (-plan.nodes[key].priority, -plan.remaining_ms.get(key, 0), key_order(key))


def patience_ms(barrier: Barrier, finished: Sequence[float]) -> float:
    """How long a task holds its wave's gate, given the sorted durations of those in the wave that have finished."""
    if barrier != "adaptive" or not finished:
        return float("inf")
    return STRAGGLER_FACTOR * (finished[len(finished) // 2] + finished[(len(finished) - 1) // 2]) / 2
