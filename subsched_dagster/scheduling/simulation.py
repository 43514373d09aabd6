"""Plays a plan forward under the dispatcher's rules, limited only by concurrency, for `plan` and the ETA."""

import heapq
import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from subsched_dagster.config.waves import Barrier
from subsched_dagster.graph.plan import Plan
from subsched_dagster.scheduling.order import Rank, patience_ms, rank


class TimedTask(NamedTuple):
    key: str
    start_ms: int
    end_ms: int


def simulate(
    plan: Plan, concurrency: int, barrier: Barrier, left_ms: Mapping[str, int] | None = None
) -> list[TimedTask]:
    """Return when each task starts and ends. `left_ms` gives the tasks still to do and their times; by default, all."""
    left = {key: plan.nodes[key].duration_ms for key in plan.tasks} if left_ms is None else left_ms
    unmet = Counter(after for key in left for after in plan.successors[key])
    ready: list[tuple[int, Rank, str]] = []
    ends: list[tuple[int, str]] = []
    running: dict[int, dict[str, int]] = defaultdict(dict)  # by wave, each task's start, in order of it
    finished: dict[int, list[float]] = defaultdict(list)
    schedule, now = [], 0

    def release(key: str) -> None:
        heapq.heappush(ready, (0 if barrier == "eager" else plan.waves[key], rank(plan, key), key))

    def barrier_opens(wave: int) -> float:
        """When the last task that runs in an earlier wave becomes a straggler."""
        earlier = (each for each in running if each < wave)
        return max(
            (next(reversed(running[each].values())) + patience_ms(barrier, finished[each]) for each in earlier),
            default=0,
        )

    for key in left:
        if not unmet[key]:
            release(key)
    while ready or ends:
        while ready and len(ends) < concurrency and barrier_opens(ready[0][0]) <= now:
            key = heapq.heappop(ready)[2]
            running[plan.waves[key]][key] = now
            heapq.heappush(ends, (now + left[key], key))
            schedule.append(TimedTask(key, now, now + left[key]))
        opens = barrier_opens(ready[0][0]) if ready and len(ends) < concurrency else math.inf
        now = math.ceil(min(ends[0][0], opens))
        while ends and ends[0][0] == now:
            key = heapq.heappop(ends)[1]
            wave = plan.waves[key]
            insort(finished[wave], now - running[wave].pop(key))
            if not running[wave]:
                del running[wave]
            for after in plan.successors[key]:
                unmet[after] -= 1
                if not unmet[after] and after in left:
                    release(after)
    return schedule


def makespan(schedule: list[TimedTask]) -> int:
    return max((timed.end_ms for timed in schedule), default=0)
