"""What the store knows of a project, apart from its tasks."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import Field

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.core.task import Record
from subsched_dagster.errors import Outage

MAX_BACKOFF_SECONDS = 300
BRIEF_OUTAGE = timedelta(minutes=5)


class Identity(Record):
    name: str = "subsched"
    email: str = "subsched@localhost"


class Downtime(Record):
    reason: str
    since: datetime
    until: datetime
    attempts: int
    lasting: bool
    polling: bool
    """Only polls have failed, so a poll that works ends it."""

    @property
    def brief(self) -> bool:
        return not self.lasting and self.until - self.since <= BRIEF_OUTAGE


class ProjectState(Record):
    name: str
    root: Path
    git_dir: Path
    settings_path: Path | None = None
    """With none, `subsched.yaml` in the root."""
    repo: str | None = None
    """Given by `--repo`; wins over the settings."""
    issues_from: str | None = None
    """The repository that the stored issue numbers belong to."""
    identity: Identity = Identity()
    paused: str | None = None
    """Why the project is paused."""
    downtimes: dict[str, Downtime] = Field(default_factory=dict)

    @property
    def settings_file(self) -> Path:
        return self.settings_path or self.root / FILE_NAME

    def down(self, service: str, now: datetime) -> Downtime | None:
        downtime = self.downtimes.get(service)
        return downtime if downtime and now < downtime.until else None

    def suffering(self, outage: Outage, now: datetime, *, polling: bool) -> "ProjectState":
        before = self.downtimes.get(outage.service)
        before = before if before and now - before.until < BRIEF_OUTAGE else None
        attempts = before.attempts + 1 if before else 1
        backoff = 60 if outage.lasting else min(2 ** min(attempts, 10), MAX_BACKOFF_SECONDS)
        until = now + timedelta(seconds=max(backoff, outage.retry_after or 0))
        downtime = Downtime(
            reason=str(outage),
            since=before.since if before else now,
            until=max(until, before.until) if before else until,
            attempts=attempts,
            lasting=outage.lasting,
            polling=polling and (not before or before.polling),
        )
        return self.but(downtimes=self.downtimes | {outage.service: downtime})

    def forgetting(self, over: Callable[[Downtime], bool]) -> "ProjectState":
        return self.but(downtimes={service: down for service, down in self.downtimes.items() if not over(down)})
