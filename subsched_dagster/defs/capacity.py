"""The `capacity` asset and the `capacity_resets` sensor. All projects share them, as they share the logins."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

from dagster import (
    AssetMaterialization,
    AssetSpec,
    DefaultSensorStatus,
    Definitions,
    SensorEvaluationContext,
    SensorResult,
    sensor,
)

from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.scope import Scope
from subsched_dagster.home import Home
from subsched_dagster.loops.capacity import lift_expired_cooldowns, read_ahead
from subsched_dagster.loops.notifications.pages import CAPACITY_ASSET_MEMO
from subsched_dagster.project import Project
from subsched_dagster.scheduling.capacity import Capacity
from subsched_dagster.scheduling.routing import describe
from subsched_dagster.stages.context import Facts
from subsched_dagster.store.database import Store


def capacity_definitions(home: Home, store: Store, scope: Scope) -> Definitions:
    plot = AssetSpec(
        scope.asset("capacity"), description="Each agent's use of its quota windows, in percent; see Plots."
    )

    @sensor(name=scope.of("capacity_resets"), minimum_interval_seconds=9, default_status=DefaultSensorStatus.RUNNING)
    def capacity_resets(context: SensorEvaluationContext) -> SensorResult:
        """Ends the cooldowns that are over, reads quota ahead of need, and plots it."""
        lift_expired_cooldowns(store)
        for state in scope.projects(store):
            read_ahead(Project(home, store, state))
        with store.read() as ledger:
            facts, noted = _facts(ledger.capacities().values(), ledger.now), ledger.memo(CAPACITY_ASSET_MEMO)
        if noted != plot.key.to_user_string():
            with store.write() as ledger:
                ledger.put_memo(CAPACITY_ASSET_MEMO, plot.key.to_user_string())
        cursor = hashlib.sha256(repr(facts).encode()).hexdigest()
        if not facts or cursor == context.cursor:
            return SensorResult(skip_reason="Nothing has changed.")
        return SensorResult(asset_events=[AssetMaterialization(plot.key, metadata=metadata(facts))], cursor=cursor)

    return Definitions(assets=[plot], sensors=[capacity_resets])


def _facts(capacities: Iterable[Capacity], now: datetime) -> Facts:
    """Return each agent's cooldowns and its use of each quota window, as the asset shows them."""
    facts: dict[str, str | float] = {}
    for capacity in capacities:
        cooldowns = [describe(capacity.agent, cooldown) for cooldown in capacity.cooldowns.values()]
        facts[capacity.agent] = "; ".join(cooldowns) or "no rest"
        for window in capacity.reading.windows if capacity.reading else ():
            current = window in capacity.windows(now)
            facts[f"{capacity.agent} {window.name} %"] = float(window.used if current else 0)
            if current and window.resets_at:
                facts[f"{capacity.agent} {window.name} resets"] = window.resets_at.isoformat()
    return facts
