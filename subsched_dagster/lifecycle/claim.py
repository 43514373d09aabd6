"""The right to work on a task, which one run has at a time."""

from datetime import datetime

from subsched_dagster.lifecycle.record import Record


class Claim(Record):
    """The right to work on a task. `dispatch` reserves it, and a run takes it over."""

    expires_at: datetime
    run_id: str | None = None
    since: datetime | None = None
    """When the current stage began."""
    agent: str | None = None
    """The agent leased for the current stage."""
    competitors: tuple[str, ...] = ()
    """Those leased for a competition's running slots."""
    width: int = 1
    """How much of the concurrency it takes."""
    contained: bool = False
    """Its commands run in containers, which outlive a killed worker."""
    doubted: bool = False
    """It has expired, and been given a little longer in case its machine has only slept."""
    stop: bool = False
    """Asks the worker to stop and keep the work."""
    integrating: bool = False
    """This task's turn at the integration branch, from its rebase until its delivery."""

    @property
    def leases(self) -> tuple[str, ...]:
        return (self.agent, *self.competitors) if self.agent else self.competitors
