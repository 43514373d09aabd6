"""A grant: the operator's permission to start work. No file in a repository can give one."""

from datetime import datetime, timedelta

from pydantic import Field

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.task import Task

DEFAULT_POLL_SECONDS = 30


class Consents(Record):
    native: bool = False
    billing_verified: bool = False
    merge: bool = False

    def lacking(self, settings: Settings) -> list[str]:
        flags = [] if self.native else ["--allow-native"]
        if settings.agents_with_login and not self.billing_verified:
            flags.append("--subscription-billing-verified")
        return flags


class Grant(Record):
    id: str
    project: str
    holder: str
    """`run`, `up`, `allow`, or `merge`, which allows only what it takes to merge the heads that were asked for."""
    consents: Consents
    selection: Selection | None = None
    """With none, the grant follows the settings."""
    expires_at: datetime | None = None
    poll_seconds: int = DEFAULT_POLL_SECONDS
    started: dict[str, datetime] = Field(default_factory=dict)
    """When each task was first handed to an agent under this grant."""

    def live(self, now: datetime) -> bool:
        return self.expires_at is None or now < self.expires_at

    def merges(self, task: Task, settings: Settings) -> bool:
        """Say whether it lets a train gate and merge the task's pull request."""
        return self.consents.merge and self.consents.native and selects(self.selecting(settings), task)

    def selecting(self, settings: Settings) -> Selection:
        return self.selection or settings.forge.selection

    def spent(self, now: datetime, since: datetime | None) -> dict[str, datetime]:
        """Return the tasks that count against the budget. Without a schedule, a lasting grant renews it daily."""
        if since is None and self.holder == "run":
            return self.started
        return {key: at for key, at in self.started.items() if at >= (since or now - timedelta(days=1))}

    def cannot_afford(self, key: str, budget: int, now: datetime, since: datetime | None) -> bool:
        if len(self.started) < budget:  # asked for every task at every tick
            return False
        spent = self.spent(now, since)
        return key not in spent and len(spent) >= budget

    def charged(self, key: str, now: datetime, since: datetime | None = None) -> "Grant":
        return self.but(started={key: now} | self.spent(now, since))


def selects(selection: Selection, task: Task) -> bool:
    if selection.mode in ("list", "manifest"):
        return task.key in selection.keys or task.spec.origin in selection.keys
    labels = {label.casefold() for label in task.spec.labels}
    return (
        task.is_issue and selection.admits(task.key) and all(label.casefold() in labels for label in selection.labels)
    )
