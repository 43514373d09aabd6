"""Reads Claude's quota from the rate-limit records in its output."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Reading, Window
from subsched_dagster.scheduling.capacity import model_scope


class Utilization(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    utilization: float | None = None
    resets_at: datetime | None = None


class RateLimit(Utilization):
    rate_limit_type: str | None = None
    overage_status: str | None = None
    is_using_overage: bool = False
    overage_in_use: bool = False
    unified_windows: dict[str, Utilization] = Field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        windows = tuple(
            Window(weekly=name == "seven_day", used=round(100 * window.utilization, 2), resets_at=window.resets_at)
            for name, window in self.unified_windows.items()
            if name in ("five_hour", "seven_day") and window.utilization is not None
        )
        return Reading(
            at=datetime.now(UTC),
            windows=windows,
            can_overflow=(self.overage_status or "").startswith("allowed"),
            paying=self.is_using_overage or self.overage_in_use,
        )


def limit_cooldown(limit: RateLimit, reason: str, model: str | None) -> Cooldown:
    """Return the cooldown for a call that was refused at a usage limit."""
    kind, until = limit.rate_limit_type or "five_hour", limit.resets_at
    if state := {"five_hour": AgentState.COOLDOWN_SESSION, "seven_day": AgentState.COOLDOWN_WEEKLY}.get(kind):
        return Cooldown(state=state, reason=reason, until=until)
    if kind == "overage":  # a cap on paid usage, whose reset says nothing of when the plan has room again
        return Cooldown(state=AgentState.COOLDOWN_SESSION, reason=reason)
    return Cooldown(state=AgentState.COOLDOWN_MODEL, reason=reason, until=until, scope=model_scope(model))
