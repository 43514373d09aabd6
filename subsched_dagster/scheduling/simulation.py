"""Plays a plan forward under the dispatcher's rules, for `plan` and the ETA."""

import heapq
import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from subsched_dagster.config.waves import Barrier
from subsched_dagster.graph.plan import Plan
from subsched_dagster.scheduling.order import Rank, patience_ms, rank


class TimedTask(NamedTuple):
    key: str
    start_ms: int
    end_ms: int


class AgentRoom(NamedTuple):
    """How many calls the agents can take, and which tasks need one."""

    slots: Sequence[tuple[int, int]] = ()
    """For each agent: the millisecond from which it can work, and how many calls it takes at once."""
    tasks: Container[str] = ()


_NO_LIMIT = AgentRoom()


def simulate(
    plan: Plan,
    concurrency: int,
    barrier: Barrier,
    left_ms: Mapping[str, int] | None = None,
    agents: AgentRoom = _NO_LIMIT,
) -> list[TimedTask]:
    """Return when each task starts and ends. `left_ms` gives the tasks still to do and their times; by default, all."""
    left = {key: plan.nodes[key].duration_ms for key in plan.tasks} if left_ms is None else left_ms
    unmet = Counter(after for key in left for after in plan.successors[key])
    ready: dict[bool, list[tuple[int, Rank, str]]] = {True: [], False: []}  # by whether they need an agent
    ends: list[tuple[int, str]] = []
    running: dict[int, dict[str, int]] = defaultdict(dict)  # by wave, each task's start, in order of it
    finished: dict[int, list[float]] = defaultdict(list)
    schedule, now, calls = [], 0, 0

    def release(key: str) -> None:
        heapq.heappush(ready[key in agents.tasks], (0 if barrier == "eager" else plan.waves[key], rank(plan, key), key))

    def barrier_opens(wave: int) -> float:
        """When the last task that runs in an earlier wave becomes a straggler."""
        earlier = (each for each in running if each < wave)
        return max(
            (next(reversed(running[each].values())) + patience_ms(barrier, finished[each]) for each in earlier),
            default=0,
        )

    def next_up() -> list[tuple[int, Rank, str]] | None:
        """The queue whose head starts next, if there is room. No task passes one of an earlier wave."""
        wave = min((queue[0][0] for queue in ready.values() if queue), default=0)
        has_agent = calls < sum(slots for since, slots in agents.slots if since <= now)
        able = [queue for needs, queue in ready.items() if queue and queue[0][0] == wave and (has_agent or not needs)]
        return min(able, key=lambda queue: queue[0]) if able and len(ends) < concurrency else None

    for key in left:
        if not unmet[key]:
            release(key)
    while ends or any(ready.values()):
        while (queue := next_up()) and barrier_opens(queue[0][0]) <= now:
            key = heapq.heappop(queue)[2]
            running[plan.waves[key]][key], calls = now, calls + (key in agents.tasks)
            heapq.heappush(ends, (now + left[key], key))
            schedule.append(TimedTask(key, now, now + left[key]))
        resets = (since for since, _ in agents.slots if since > now)
        now = math.ceil(
            min(ends[0][0] if ends else math.inf, barrier_opens(queue[0][0]) if queue else math.inf, *resets)
        )
        while ends and ends[0][0] == now:
            key = heapq.heappop(ends)[1]
            calls -= key in agents.tasks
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
