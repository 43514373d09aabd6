"""Keeps the store's cooldowns and quota readings up to date."""

from contextlib import suppress
from datetime import datetime

from subsched_dagster.errors import SubschedError
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.scheduling.capacity import FRESH
from subsched_dagster.store.database import Store


def lift_expired_cooldowns(store: Store) -> list[str]:
    """Remove the cooldowns whose time is up, and return the agents that had them."""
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
    """While there is work, keep the quota reading fresh for each provider that can give one without a call."""
    with suppress(SubschedError):  # bad settings are reported by whatever starts work
        if project.settings.isolation.network:  # its one turn may be an hour away, and a sensor cannot wait
            return
        for name in project.settings.providers:
            with suppress(SubschedError):  # the next call meets the same fault, and reports it
                _read_quota(project, name)


def _read_quota(project: Project, name: str) -> None:
    from subsched_dagster.agents.providers import PROVIDERS, fresh_credential

    if not PROVIDERS[name].refresh:
        return
    memo = f"{name}:read-ahead"
    with project.store.read() as ledger:
        tried, now = ledger.memo(memo), ledger.now
        fresh = ledger.capacity(name).is_fresh(now)
        demand = ledger.project(project.name).demand
    if fresh or not demand.busy or now >= demand.until or (tried and now - datetime.fromisoformat(tried) < FRESH):
        return
    with project.store.write() as ledger:
        ledger.put_memo(memo, now.isoformat())
    reap(project.home, owner := owner_of(project.name, "-read-ahead"))
    fresh_credential(name, project.settings, project.home, project.store, project.sandbox, owner)
