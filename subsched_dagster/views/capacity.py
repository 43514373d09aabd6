"""Shows each agent's quota, and whether it can take work."""

from datetime import datetime

from pydantic import BaseModel

from subsched_dagster.lifecycle.outcome import AgentState
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.scheduling.routing import Router, cooldown_of, describe
from subsched_dagster.scheduling.situation import Situation


class WindowStatus(BaseModel):
    name: str
    used_percentage: float
    reset_at: datetime | None


class CapacityStatus(BaseModel):
    agent: str
    state: AgentState
    used_percentage: float | None
    """How much of the fullest quota window is used."""
    reset_at: datetime | None
    """When the cooldown ends, or else when the fullest window resets."""
    reason: str | None
    windows: list[WindowStatus]


def capacities(situation: Situation) -> list[CapacityStatus]:
    """Return the state and the quota of each enabled agent."""
    return [_status(situation, agent) for agent in situation.settings.enabled_agents]


def _status(situation: Situation, agent: str) -> CapacityStatus:
    cooldown, windows = (
        cooldown_of(situation, agent, Stage.IMPLEMENTATION),
        situation.capacity(agent).windows(situation.now),
    )
    fullest = max(windows, key=lambda window: window.used, default=None)
    usable = AgentState.AVAILABLE if Router(situation, fair=False).has_room(agent) else AgentState.BUSY
    return CapacityStatus(
        agent=agent,
        state=cooldown.state if cooldown else usable,
        used_percentage=fullest.used if fullest else None,
        reset_at=cooldown.until if cooldown else fullest.resets_at if fullest else None,
        reason=describe(agent, cooldown) if cooldown else None,
        windows=[WindowStatus(name=each.name, used_percentage=each.used, reset_at=each.resets_at) for each in windows],
    )
