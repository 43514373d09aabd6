"""The agents' quota: show it, keep it up to date, and lift a rest."""

from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel

from subsched_dagster.core.board import Board
from subsched_dagster.core.capacity import FRESH, Capacity, project_scope
from subsched_dagster.core.outcome import AgentState
from subsched_dagster.core.routing import Router, describe, rest_of
from subsched_dagster.core.task import Stage
from subsched_dagster.errors import SubschedError
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store


class WindowStatus(BaseModel):
    name: str
    used_percentage: float
    reset_at: datetime | None


class CapacityStatus(BaseModel):
    agent: str
    state: AgentState
    used_percentage: float | None
    """Of the fullest window."""
    reset_at: datetime | None
    """When the rest ends, or else when the fullest window resets."""
    reason: str | None
    windows: list[WindowStatus]


def capacities(board: Board) -> list[CapacityStatus]:
    return [_status(board, agent) for agent in board.settings.enabled_agents]


def _status(board: Board, agent: str) -> CapacityStatus:
    rest, windows = rest_of(board, agent, Stage.IMPLEMENTATION), board.capacity(agent).windows(board.now)
    fullest = max(windows, key=lambda window: window.used, default=None)
    awake = AgentState.AVAILABLE if Router(board, fair=False).has_slot(agent) else AgentState.BUSY
    return CapacityStatus(
        agent=agent,
        state=rest.state if rest else awake,
        used_percentage=fullest.used if fullest else None,
        reset_at=rest.until if rest else fullest.resets_at if fullest else None,
        reason=describe(agent, rest) if rest else None,
        windows=[WindowStatus(name=each.name, used_percentage=each.used, reset_at=each.resets_at) for each in windows],
    )


def clear(project: Project, agent: str) -> None:
    """Forgets the agent's rests and readings, in every project. The next call finds out how things are."""
    with project.write() as ledger:
        if agent not in ledger.capacities() and agent not in project.settings.agents:
            raise SubschedError(f"there is no agent {agent}; the settings have {', '.join(project.settings.agents)}")
        ledger.put_capacity(Capacity(agent=agent))
        ledger.record(project.name, "capacity_cleared", f"the operator cleared {agent}'s rest", agent=agent)


def logged_in(project: Project, agent: str) -> None:
    """Lifts what a bad credential caused. A limit, or a stop for paid usage, stays."""
    with project.write() as ledger:
        capacity, here = ledger.capacity(agent), project_scope(project.name)
        mended = [rest for rest in capacity.rests.values() if rest.state is AgentState.AUTH_ERROR or rest.scope == here]
        ledger.put_capacity(capacity.without(mended).answered())


def lift_expired_rests(store: Store) -> list[str]:
    """Returns the agents that are back."""
    with store.read() as ledger:
        if not any(capacity.expired(ledger.now) for capacity in ledger.capacities().values()):
            return []
    with store.write() as ledger:
        back = [capacity for capacity in ledger.capacities().values() if capacity.expired(ledger.now)]
        granted = {grant.project for grant in ledger.grants() if grant.live(ledger.now)}
        for capacity in back:
            ledger.put_capacity(capacity.without(capacity.expired(ledger.now)))
            for project in granted:
                ledger.record(project, "capacity_reset", f"{capacity.agent}'s rest is over", agent=capacity.agent)
    return [capacity.agent for capacity in back]


def read_ahead(project: Project) -> None:
    """While there is work, keeps Codex's reading fresh. Claude's comes only with a call."""
    from subsched_dagster.sandbox.container import reap  # `status` loads no network client
    from subsched_dagster.stages.readiness import fresh_codex_login

    with suppress(SubschedError):  # the next call meets the same fault, and reports it
        if "codex" not in project.settings.providers or not project.state.demand.busy:
            return
        if project.settings.isolation.network:  # its one turn may be an hour away, and a sensor cannot wait
            return
        with project.read() as ledger:
            tried, now = ledger.memo("codex:read-ahead"), ledger.now
            fresh = ledger.capacity("codex").is_fresh(now)
        if fresh or now >= project.state.demand.until or (tried and now - datetime.fromisoformat(tried) < FRESH):
            return
        with project.write() as ledger:
            ledger.put_memo("codex:read-ahead", now.isoformat())
        reap(project.home, owner := project.owner("-read-ahead"))
        fresh_codex_login(project, owner)
