"""Reads Codex's quota: from its rate-limit records, and from the prose that is all a failure has."""

import re
from datetime import UTC, datetime, timedelta

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Reading, Window

_DAY_MINUTES = 24 * 60
_RETRY_AT = re.compile(r"try again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)
_LIMIT = re.compile(r"You.ve hit your usage limit|Your workspace is out of credits|You hit your spend cap")


class _EitherCase(BaseModel):
    """Accepts keys in camel case, as the app server writes them, and in snake case, as the session file has them."""

    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(name, to_camel(name)))
    )


class _Window(_EitherCase):
    used_percent: float
    resets_at: datetime | None = None
    minutes: int | None = Field(None, validation_alias=AliasChoices("window_minutes", "windowDurationMins"))


class _Credits(_EitherCase):
    has_credits: bool = False
    unlimited: bool = False


class RateLimits(_EitherCase):
    primary: _Window | None = None
    secondary: _Window | None = None
    credits: _Credits | None = None

    @property
    def reading(self) -> Reading:
        windows = tuple(
            Window(weekly=(window.minutes or 0) > _DAY_MINUTES, used=window.used_percent, resets_at=window.resets_at)
            for window in (self.primary, self.secondary)
            if window
        )
        credits = self.credits is not None and (self.credits.has_credits or self.credits.unlimited)
        return Reading(at=datetime.now(UTC), windows=windows, can_overflow=credits)


def limit_cooldown(message: str, reading: Reading | None, now: datetime, model_scope: str) -> Cooldown | None:
    """Return the cooldown for a failed turn's message, if that starts by naming a limit."""
    if not _LIMIT.match(message):
        return None
    until = stated_reset(message, now)
    if re.match(r"You.ve hit your usage limit for ", message):
        return Cooldown(state=AgentState.COOLDOWN_MODEL, reason=message, until=until, scope=model_scope)
    weekly = until is not None and until - now > timedelta(hours=5, minutes=5)
    # The session file has the same reset to the second, and says which window it is.
    if full := [window for window in (reading.windows if reading else ()) if window.used >= 100 and window.resets_at]:
        window = max(full, key=lambda window: window.resets_at or now)
        until, weekly = window.resets_at, window.weekly
    return Cooldown(
        state=AgentState.COOLDOWN_WEEKLY if weekly else AgentState.COOLDOWN_SESSION, reason=message, until=until
    )


def stated_reset(message: str, now: datetime) -> datetime | None:
    """Return the time after "try again at". The message names no zone, but Codex is always run with TZ=UTC."""
    if not (found := _RETRY_AT.search(message)):
        return None
    month, day, year, time = found.groups()
    now = now.astimezone(UTC)
    try:
        date = f"{month} {day} {year}" if month else f"{now:%b %d %Y}"
        reset = datetime.strptime(f"{date} {time} +0000", "%b %d %Y %I:%M %p %z")
    except ValueError:
        return None
    # A time with no date is later on the day that it was written, which may have been just before midnight.
    return reset - timedelta(days=1) if not month and reset - now > timedelta(hours=23, minutes=50) else reset
