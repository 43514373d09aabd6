"""Whether an agent can take work. Quota belongs to a login, so this is shared by all projects."""

from datetime import datetime, timedelta

from subsched_dagster.core.outcome import Rest
from subsched_dagster.core.task import Record

DEFAULT_REST = timedelta(seconds=60)


class Capacity(Record):
    agent: str
    rest: Rest | None = None

    def resting(self, now: datetime) -> Rest | None:
        return self.rest if self.rest and self.rest.until and now < self.rest.until else None

    def refused(self, rest: Rest, now: datetime) -> "Capacity":
        return self.but(rest=rest if rest.until and rest.until > now else rest.but(until=now + DEFAULT_REST))
