"""Ends an agent's cooldowns, at the operator's word or after a new login."""

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.outcome import AgentState
from subsched_dagster.lifecycle.sight import check_sight, digest_of
from subsched_dagster.project import Project
from subsched_dagster.scheduling.capacity import Capacity, project_scope


def clear(project: Project, agent: str, seen: str | None = None) -> str:
    """Forget an agent's cooldowns and quota readings, in every project. The next call finds out how things are."""
    with project.store.write() as ledger:
        if agent not in ledger.capacities() and agent not in project.settings.agents:
            raise SubschedError(f"there is no agent {agent}; the settings have {', '.join(project.settings.agents)}")
        check_sight(seen, digest_of(ledger.capacity(agent).cooldowns), f"the rest of {agent}")
        ledger.put_capacity(Capacity(agent=agent))
        ledger.record(project.name, "capacity_cleared", f"the operator cleared {agent}'s rest", agent=agent)
    return f"{agent} may work again."


def logged_in(project: Project, agent: str) -> None:
    """End the cooldowns that a bad credential caused. One for a limit, or for paid usage, stays."""
    with project.store.write() as ledger:
        capacity, here = ledger.capacity(agent), project_scope(project.name)
        mended = [
            cooldown
            for cooldown in capacity.cooldowns.values()
            if cooldown.state is AgentState.AUTH_ERROR or cooldown.scope == here
        ]
        ledger.put_capacity(capacity.without(mended).answered())
