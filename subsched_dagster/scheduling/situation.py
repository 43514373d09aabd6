"""The situation: everything that a scheduling decision may look at, at one instant."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from subsched_dagster.config.settings import Settings
from subsched_dagster.graph.plan import Plan
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.backlog import plan_backlog
from subsched_dagster.scheduling.capacity import Capacity
from subsched_dagster.scheduling.fallbacks import Fallbacks
from subsched_dagster.scheduling.grant import Grant
from subsched_dagster.scheduling.project_state import Pause, ProjectState


class Wait(NamedTuple):
    """Why a task does not start now."""

    reason: str
    status: Status | None = None
    """With none, the task keeps the status of its stage."""
    until: datetime | None = None
    brief: bool = False
    """Ends soon and by itself, so a `run` stays for it."""
    outage: bool = False
    in_turn: bool = False
    """Only order holds it: a wave's barrier, or a shared file."""
    behind: Sequence[str] = ()
    """The needs that it waits for, where nothing else is wrong."""
    code: str = ""
    """For `explain`, where the status does not tell."""


@dataclass(frozen=True)
class Rival:
    """Another project, as far as it competes for the same agents."""

    leases: Counter[str]
    wants: frozenset[str]
    served_at: datetime


@dataclass(frozen=True)
class Situation:
    project: ProjectState
    settings: Settings
    tasks: Mapping[str, Task]
    grants: Sequence[Grant]
    """The live ones."""
    capacities: Mapping[str, Capacity]
    now: datetime
    rivals: Sequence[Rival] = ()
    full_disk: str | None = None
    """The words for it, while the home's disk is full."""

    @cached_property
    def plan(self) -> Plan:
        """The plan of the unfinished tasks, and of those that the current or last execution has finished."""
        since = self.project.execution.started_at
        planned = [key for key, task in self.tasks.items() if task.stage or (task.finished_at or self.now) >= since]
        return plan_backlog(self.tasks, planned, self.settings)

    def wave_of(self, key: str) -> int | None:
        """Return a task's wave. One that has started stays in the wave that it started in, however the plan changes."""
        task = self.tasks[key]
        current = task.complete or (task.started_at and task.started_at >= self.project.execution.started_at)
        return task.wave if current and task.wave is not None else self.plan.waves.get(key)

    @cached_property
    def running(self) -> int:
        return sum(task.claim.width for task in self.tasks.values() if task.claim)

    @cached_property
    def aboard(self) -> tuple[str, ...]:
        """The tasks in the train that is running, if one is."""
        is_running = any(task.claim and task.claim.integrating for task in self.tasks.values())
        return self.project.merging.aboard if is_running else ()

    @cached_property
    def fallbacks(self) -> Fallbacks:
        return Fallbacks(self.tasks)

    @property
    def pause(self) -> Pause | None:
        """The project's pause, if it is in force. One from `resume --only KEY` ends when that task is complete."""
        pause = self.project.paused
        return None if pause and pause.except_for and self.tasks[pause.except_for].complete else pause

    @cached_property
    def lacking_consents(self) -> dict[str, list[str]]:
        return {grant.id: grant.consents.lacking(self.settings) for grant in self.grants if grant.holder != "merge"}

    @cached_property
    def budget_since(self) -> datetime | None:
        """When the grants' budgets were last renewed, which with a schedule is as each window opens."""
        return self.settings.schedule.last_opening(self.now) if self.settings.schedule else None

    @cached_property
    def next_opening(self) -> datetime | None:
        """When the nightly window opens next. None while it is open, and without a schedule."""
        schedule = self.settings.schedule
        return schedule.next_opening(self.now) if schedule and not schedule.is_open(self.now) else None

    def with_task(self, task: Task) -> "Situation":
        return replace(self, tasks={**self.tasks, task.key: task})

    def capacity(self, agent: str) -> Capacity:
        return self.capacities.get(agent) or Capacity(agent=agent)
