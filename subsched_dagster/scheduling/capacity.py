"""Says whether an agent can take work. Quota belongs to a login, so all projects share this."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import Field

from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Reading, Window
from subsched_dagster.lifecycle.record import Record

FRESH = timedelta(minutes=5)
OVERFLOW_CEILING = 95.0
"""Where an account that could go on paying stops instead: a reading arrives only after its response is served."""
PLOTTED = timedelta(days=1)
_MAX_READINGS = 200
_FIRST_BACKOFF, _MAX_BACKOFF = timedelta(minutes=1), timedelta(minutes=30)
_LONGEST_COOLDOWN = timedelta(days=32)


class Capacity(Record):
    agent: str
    cooldowns: dict[str, Cooldown] = Field(default_factory=dict)
    """By scope."""
    reading: Reading | None = None
    refusals: int = 0
    """In a row, with no sign of life between them."""
    last_refusal: AgentState | None = None

    def cooldown_at(self, now: datetime, *scopes: str) -> Cooldown | None:
        """Return the cooldown that is in force, for the whole login or for one of these scopes."""
        cooldowns = (self.cooldowns.get(scope) for scope in ("", *scopes))
        return next(
            (cooldown for cooldown in cooldowns if cooldown and (cooldown.until is None or now < cooldown.until)), None
        )

    def refused(self, cooldown: Cooldown, now: datetime) -> "Capacity":
        """Return the capacity after the provider has refused a call. Refusals in a row lengthen the cooldown."""
        current = self.cooldown_at(now, cooldown.scope)
        if current and (
            current.until is None or (cooldown.until is None and cooldown.state is not AgentState.DISABLED_BILLING)
        ):
            return self  # a parallel call met the same refusal
        refusals = self.refusals + (current is None)
        if cooldown.state is not AgentState.DISABLED_BILLING:
            backoff = now + min(_FIRST_BACKOFF * 2 ** min(max(refusals - 1, 0), 10), _MAX_BACKOFF)
            # A stated reset is believed once. If it is refused again, it could be every time.
            stated = (
                cooldown.until if cooldown.until and cooldown.until > (now if refusals <= 1 else backoff) else backoff
            )
            cooldown = cooldown.but(
                until=min(max(stated, (current and current.until) or stated), now + _LONGEST_COOLDOWN)
            )
        return self.but(
            cooldowns=self.cooldowns | {cooldown.scope: cooldown}, refusals=refusals, last_refusal=cooldown.state
        )

    def answered(self) -> "Capacity":
        return self.but(refusals=0, last_refusal=None)

    def expired(self, now: datetime) -> list[Cooldown]:
        return [cooldown for cooldown in self.cooldowns.values() if cooldown.until and cooldown.until <= now]

    def without(self, cooldowns: list[Cooldown]) -> "Capacity":
        return self.but(
            cooldowns={scope: cooldown for scope, cooldown in self.cooldowns.items() if cooldown not in cooldowns}
        )

    def windows(self, now: datetime) -> list[Window]:
        """Return the quota windows that have not reset yet. Use only rises in one, so even an old reading holds."""
        if not (reading := self.reading):
            return []
        return [window for window in reading.windows if now < (window.resets_at or reading.at + FRESH)]

    def is_fresh(self, now: datetime) -> bool:
        return self.reading is not None and now - self.reading.at < FRESH

    def ceiling(self, reserve: float) -> float:
        return min(100 - 100 * reserve, OVERFLOW_CEILING if self.reading and self.reading.can_overflow else 100)

    def room(self, reserve: float, now: datetime) -> float:
        return self.ceiling(reserve) - max((window.used for window in self.windows(now)), default=0)

    def pressure(self, reserve: float, now: datetime) -> Cooldown | None:
        """Return the cooldown that the readings call for, so that work stops before the provider has to refuse."""
        ceiling = self.ceiling(reserve)
        full = [window for window in self.windows(now) if window.used >= round(ceiling, 6)]
        if not full or not self.reading:
            return None
        unstated = self.reading.at + FRESH
        window = max(full, key=lambda window: window.resets_at or unstated)
        reason = f"{window.used:.0f}% of its {window.name} window is used"
        if ceiling < 100:
            reason += ", and the rest is reserved" if ceiling == 100 - 100 * reserve else ", and more could be billed"
        state = AgentState.PRESSURED_WEEKLY if window.weekly else AgentState.PRESSURED_SESSION
        return Cooldown(state=state, reason=reason, until=window.resets_at or unstated)


def with_reading(history: Sequence[Reading], reading: Reading) -> list[Reading]:
    """Add a reading to those that are plotted. Old ones go, and every other one if there are too many."""
    kept = [each for each in history if reading.at - PLOTTED < each.at < reading.at]
    return [*(kept if len(kept) < _MAX_READINGS else kept[::2]), reading]


def model_scope(model: str | None) -> str:
    return f"model:{model or 'default'}"


def project_scope(project: str) -> str:
    return f"project:{project}"
