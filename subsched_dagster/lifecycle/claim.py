"""The right to work on a task, which one run has at a time."""

from datetime import datetime

from subsched_dagster.lifecycle.record import Record


class Claim(Record):
    """The dispatch sensor reserves it with no `run_id`, and the run that it starts takes it over."""

    expires_at: datetime
    run_id: str | None = None
    since: datetime | None = None
    """When the current stage began."""
    agent: str | None = None
    """The agent leased for the current stage."""
    competitors: tuple[str, ...] = ()
    """The agents leased for a competition's running slots."""
    width: int = 1
    """How much of the concurrency it takes."""
    contained: bool = False
    """Its commands run in containers, which outlive a killed worker."""
    doubted: bool = False
    """It has expired, and has been given a little longer in case its machine was only asleep."""
    stop: bool = False
    """Asks the worker to stop and keep the work."""
    integrating: bool = False
    """The run is its project's train, and the task leads that."""

    @property
    def leases(self) -> tuple[str, ...]:
        return (self.agent, *self.competitors) if self.agent else self.competitors
