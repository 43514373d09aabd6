"""The `schedule` section of `subsched.yaml`: the nightly window."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field
from tzlocal import get_localzone_name

from subsched_dagster.config.fields import Seconds, Section


def _cron(text: str) -> str:
    text = " ".join(text.split())
    try:
        plain = len(text.split()) == 5 and not re.search(r"#|\bLW?\b|\dL", text, re.IGNORECASE)  # as Dagster needs
        if plain and next(CronSim(text, datetime.now(UTC))):
            return text
    except (CronSimError, StopIteration):
        pass
    raise ValueError('expected minute, hour, day, month and weekday, such as "0 22 * * *" for 22:00 daily')


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        raise ValueError("expected an IANA time zone, such as Europe/Berlin or UTC") from None


def local_zone() -> str:
    try:
        return _zone(get_localzone_name() or "UTC")
    except (LookupError, ValueError):
        return "UTC"


class Schedule(Section):
    cron: Annotated[str, AfterValidator(_cron)]
    """When the window opens."""
    timezone: Annotated[str, AfterValidator(_zone)] = Field(default_factory=local_zone)
    """By default this machine's."""
    window: Seconds = 8 * 3600
    """How long it stays open."""

    # The clock alone says whether the window is open, so a late start or a sleep has nothing to catch up on.

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.window)

    def last_opening(self, now: datetime) -> datetime:
        return self._opening(now.replace(microsecond=0) + timedelta(seconds=1), reverse=True)

    def next_opening(self, now: datetime) -> datetime:
        return self._opening(now, reverse=False)

    def is_open(self, now: datetime) -> bool:
        return now < self.last_opening(now) + self.length

    def last_finished(self, now: datetime) -> tuple[datetime, datetime]:
        """Return the start and the end of the latest window that has closed."""
        opening = self.last_opening(now - self.length)
        return opening, opening + self.length

    def _opening(self, start: datetime, *, reverse: bool) -> datetime:
        return next(CronSim(self.cron, start.astimezone(ZoneInfo(self.timezone)), reverse=reverse)).astimezone(UTC)
