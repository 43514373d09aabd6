"""What the store knows of a project, apart from its tasks."""

import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import AliasChoices, Field

from subsched_dagster.errors import Outage
from subsched_dagster.graph.model import key_order
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.recovery import MAX_BACKOFF_SECONDS
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.scheduling.merging_state import Merging
from subsched_dagster.text import display

NEVER = datetime.fromtimestamp(0, UTC)
MAX_ALIKE = 3
BRIEF_OUTAGE = timedelta(minutes=5)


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


class Pause(Record):
    reason: str
    output: str = ""
    except_for: str | None = Field(None, validation_alias=AliasChoices("except_for", "mender"))  # as 1.0.0 stored it
    """The one task that may still run, because it fixes the cause of the pause."""
    for_pushes: bool = False
    """The cause is that no task could be pushed, so `/subsched retry` may end it too."""


class Demand(Record):
    """What the project's last dispatch tick found. It lapses, in case no other tick follows."""

    until: datetime = NEVER
    agents: frozenset[str] = frozenset()
    """The agents that it would use, if they were free."""
    busy: bool = False
    """Work is running, or will go on by itself before long."""


class ExecutionProgress(Record):
    """What the progress events have announced and not yet concluded."""

    started_at: datetime = NEVER
    done: bool = True
    tasks: frozenset[str] = frozenset()
    waves: dict[int, datetime] = Field(default_factory=dict)
    seen_waves: frozenset[int] = frozenset()


class Streak(Record):
    """The tasks that have failed alike since a gate last passed."""

    symptom: str = ""
    keys: frozenset[str] = frozenset()


class ProjectState(Checkout):
    paused: Pause | None = None
    streak: Streak = Streak()
    served_at: datetime = NEVER
    """When it was last given an agent."""
    demand: Demand = Demand()
    execution: ExecutionProgress = ExecutionProgress()
    stragglers: frozenset[str] = frozenset()
    """The tasks that the operator has split from their waves, and that so hold up no later wave."""
    closed_refs: dict[str, Literal["completed", "not_planned", "missing", "forbidden"]] = Field(default_factory=dict)
    """How things stand with the blockers that are not queued, where they are not open."""
    reported_until: datetime | None = None
    """The end of the last window that has its morning report."""
    downtimes: dict[str, Downtime] = Field(default_factory=dict)
    merging: Merging = Merging()
    stopped_sensors: tuple[str, ...] = ()
    """Those that a person has turned off in Dagster, without the project's prefix."""

    def failing(self, key: str, output: str) -> "ProjectState":
        """Note how a task has failed, and pause the project once several have failed alike.

        That points at the machine or the settings, which no agent can mend.
        """
        symptom = hashlib.sha256(re.sub(r"[\d\s]+", " ", output).encode()).hexdigest()
        keys = {key} | (self.streak.keys if symptom == self.streak.symptom else set())
        if len(keys) < MAX_ALIKE:
            return self.but(streak=Streak(symptom=symptom, keys=frozenset(keys)))
        names = ", ".join(display(key) for key in sorted(keys, key=key_order))
        return self.but(streak=Streak(), paused=Pause(reason=f"paused, because {names} failed alike", output=output))

    def with_merging(self, **changes: object) -> "ProjectState":
        return self.but(merging=self.merging.but(**changes))

    def down(self, service: str, now: datetime) -> Downtime | None:
        downtime = self.downtimes.get(service)
        return downtime if downtime and now < downtime.until else None

    def with_outage(self, outage: Outage, now: datetime, *, polling: bool) -> "ProjectState":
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

    def without_outages(self, over: Callable[[Downtime], bool]) -> "ProjectState":
        return self.but(downtimes={service: down for service, down in self.downtimes.items() if not over(down)})
