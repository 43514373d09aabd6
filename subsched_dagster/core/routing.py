"""Which agent takes a task."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.board import Board, Status, Wait, clock
from subsched_dagster.core.task import Task


def willing_agents(task: Task, settings: Settings) -> list[str]:
    """The enabled agents that have not given up on this task, by priority."""
    agents, limit = settings.enabled_agents, settings.execution.max_agent_failures
    names = [name for name in agents if task.counters.agent_failures.get(name, 0) < limit]
    return sorted(names, key=lambda name: (-agents[name].priority, name))


def route(board: Board, task: Task) -> str | Wait:
    agents = willing_agents(task, board.settings)
    if not agents:
        return Wait(f"no enabled agent can take it; enable one, or run `subsched resolve {task.key}`", Status.BLOCKED)
    rests = {}
    for agent in agents:
        if not (rest := board.capacity(agent).resting(board.now)):
            return agent
        rests[agent] = rest
    ends = {agent: rest.until for agent, rest in rests.items() if rest.until}
    reason = "; ".join(f"{agent} rests until {clock(end)}: {rests[agent].reason}" for agent, end in ends.items())
    return Wait(reason, Status.WAITING_CAPACITY, min(ends.values()))
