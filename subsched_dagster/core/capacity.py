"""Whether an agent can take work. Quota belongs to a login, so this is shared by all projects."""

from datetime import datetime, timedelta

from pydantic import Field

from subsched_dagster.core.outcome import AgentState, Reading, Rest, Window
from subsched_dagster.core.record import Record

FRESH = timedelta(minutes=5)
OVERFLOW_CEILING = 95.0
"""Where an account that could go on paying stops instead: a reading arrives only after its response is served."""
_FIRST_BACKOFF, _MAX_BACKOFF = timedelta(minutes=1), timedelta(minutes=30)
_LONGEST_REST = timedelta(days=32)


class Capacity(Record):
    agent: str
    rests: dict[str, Rest] = Field(default_factory=dict)
    """By scope."""
    reading: Reading | None = None
    refusals: int = 0
    """In a row, with no sign of life between them."""
    last_refusal: AgentState | None = None

    def resting(self, now: datetime, *scopes: str) -> Rest | None:
        rests = (self.rests.get(scope) for scope in ("", *scopes))
        return next((rest for rest in rests if rest and (rest.until is None or now < rest.until)), None)

    def refused(self, rest: Rest, now: datetime) -> "Capacity":
        current = self.resting(now, rest.scope)
        if current and (
            current.until is None or (rest.until is None and rest.state is not AgentState.DISABLED_BILLING)
        ):
            return self  # a parallel call met the same refusal
        refusals = self.refusals + (current is None)
        if rest.state is not AgentState.DISABLED_BILLING:
            backoff = now + min(_FIRST_BACKOFF * 2 ** min(max(refusals - 1, 0), 10), _MAX_BACKOFF)
            # A stated reset is believed once. If it is refused again, it could be every time.
            stated = rest.until if rest.until and rest.until > (now if refusals <= 1 else backoff) else backoff
            rest = rest.but(until=min(max(stated, (current and current.until) or stated), now + _LONGEST_REST))
        return self.but(rests=self.rests | {rest.scope: rest}, refusals=refusals, last_refusal=rest.state)

    def answered(self) -> "Capacity":
        return self.but(refusals=0, last_refusal=None)

    def expired(self, now: datetime) -> list[Rest]:
        return [rest for rest in self.rests.values() if rest.until and rest.until <= now]

    def without(self, rests: list[Rest]) -> "Capacity":
        return self.but(rests={scope: rest for scope, rest in self.rests.items() if rest not in rests})

    def windows(self, now: datetime) -> list[Window]:
        """Use only rises within a window, so even an old reading holds until that window resets."""
        if not (reading := self.reading):
            return []
        return [window for window in reading.windows if now < (window.resets_at or reading.at + FRESH)]

    def is_fresh(self, now: datetime) -> bool:
        return self.reading is not None and now - self.reading.at < FRESH

    def ceiling(self, reserve: float) -> float:
        return min(100 - 100 * reserve, OVERFLOW_CEILING if self.reading and self.reading.can_overflow else 100)

    def room(self, reserve: float, now: datetime) -> float:
        return self.ceiling(reserve) - max((window.used for window in self.windows(now)), default=0)

    def pressure(self, reserve: float, now: datetime) -> Rest | None:
        """The rest that the readings call for, before the provider has to refuse."""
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
        return Rest(state=state, reason=reason, until=window.resets_at or unstated)


def model_scope(model: str | None) -> str:
    return f"model:{model or 'default'}"


def project_scope(project: str) -> str:
    return f"project:{project}"
