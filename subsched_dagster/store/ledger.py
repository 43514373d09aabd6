"""What can be read and written inside one transaction."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, Table, delete, func, insert, select, update

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import SubschedError, full_disk
from subsched_dagster.graph.model import key_order
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Reading
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.steering import queued, respecified
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.capacity import Capacity, with_reading
from subsched_dagster.scheduling.execution import Signal
from subsched_dagster.scheduling.fallbacks import Fallbacks
from subsched_dagster.scheduling.grant import Grant
from subsched_dagster.scheduling.horizon import RECENT_TASKS, settled_at, with_those_named
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.scheduling.situation import Rival, Situation
from subsched_dagster.store import tables
from subsched_dagster.text import display

_DEAD_LOGINS = (AgentState.AUTH_ERROR, AgentState.DISABLED_BILLING)
_READINGS = TypeAdapter(list[Reading], config=ConfigDict(defer_build=True))
_task_of = lru_cache(maxsize=16384)(Task.model_validate_json)  # most ticks find most tasks as they were


class StaleTask(SubschedError):
    pass


@dataclass(frozen=True)
class Event:
    id: int
    key: str | None
    kind: str
    at: datetime
    message: str
    data: Mapping[str, Any]


class Ledger:
    def __init__(self, connection: Connection, now: datetime | None = None) -> None:
        self.connection = connection
        self.now = now or datetime.now(UTC)
        self.folder: Path | None = None
        """The home, where the work needs room."""

    def situation(self, project: str, settings: Settings) -> Situation:
        """Return the project with every task that it has ever had, for showing."""
        return self._situation(self.project(project), settings, self.tasks(project))

    def working_situation(self, project: str, settings: Settings) -> Situation:
        """Return the project with only the tasks that bear on what starts next, however many it has finished."""
        state, row = self.project(project), tables.tasks.c
        rows = select(row.data).filter_by(project=project)

        def read(query: Select[tuple[str]]) -> list[Task]:
            return list(map(_task_of, self._joined(query.subquery().c.data)))

        tasks = read(rows.where(row.settled_at.is_(None)))
        if not state.execution.done:
            tasks += read(rows.where(row.settled_at >= _instant(state.execution.started_at)))
        found = with_those_named(tasks, state, settings, lambda keys: read(rows.where(row.key.in_(keys))))
        settled = rows.where(row.settled_at.is_not(None)).order_by(row.settled_at.desc(), row.key.desc())
        if tasks:  # their durations are estimated from these
            found |= {task.key: task for task in read(settled.limit(RECENT_TASKS))}
        return self._situation(state, settings, dict(sorted(found.items())))

    def _situation(self, state: ProjectState, settings: Settings, tasks: Mapping[str, Task]) -> Situation:
        grants = [grant for grant in self.grants(state.name) if grant.live(self.now)]
        tasks = {key: staged(task, settings) for key, task in tasks.items()}
        full = full_disk(self.folder) if self.folder else None
        return Situation(state, settings, tasks, grants, self.capacities(), self.now, self._rivals(state.name), full)

    def _rivals(self, project: str) -> list[Rival]:
        leases = [(task.project, agent) for task in self.claimed_tasks() if task.claim for agent in task.claim.leases]
        return [
            Rival(
                Counter(agent for owner, agent in leases if owner == other.name),
                other.demand.agents if self.now < other.demand.until else frozenset(),
                other.served_at,
            )
            for other in self.projects()
            if other.name != project
        ]

    def projects(self) -> list[ProjectState]:
        return [ProjectState.model_validate_json(data) for data in self._select(tables.projects)]

    def project(self, name: str) -> ProjectState:
        if not (rows := self._select(tables.projects, name=name)):
            raise SubschedError(f"the project {name} has been forgotten")
        return ProjectState.model_validate_json(rows[0])

    def project_at(self, root: Path) -> ProjectState | None:
        rows = self._select(tables.projects, root=str(root))
        return ProjectState.model_validate_json(rows[0]) if rows else None

    def put_project(self, project: ProjectState) -> None:
        self._put(tables.projects, project.model_dump_json(), name=project.name, root=str(project.root))

    def tasks(self, project: str) -> dict[str, Task]:
        tasks = map(_task_of, self._joined(tables.tasks.c.data, project=project))
        return {task.key: task for task in sorted(tasks, key=lambda task: task.key)}

    def keys(self, project: str) -> list[str]:
        return sorted(self._joined(tables.tasks.c.key, project=project), key=key_order)

    def claimed_tasks(self) -> list[Task]:
        """Return the claimed tasks of every project."""
        return [_task_of(data) for data in self._select(tables.tasks, has_claim=True)]

    def find_task(self, project: str, key: str) -> Task | None:
        return next(map(Task.model_validate_json, self._select(tables.tasks, project=project, key=key)), None)

    def task(self, project: str, key: str) -> Task:
        if not (task := self.find_task(project, key)):
            raise SubschedError(f"there is no task {display(key)} here; `subsched status` lists them")
        return task

    def put_specs(self, project: str, specs: Mapping[str, Spec]) -> None:
        """Queue the new tasks, and bring the known ones up to date."""
        known = self.tasks(project) if len(specs) > 1 else {key: self.find_task(project, key) for key in specs}
        for key in sorted(specs, key=key_order):
            spec, task = specs[key], known.get(key)
            if task is None:
                self.apply(queued(project, key, spec))
            elif task.spec != spec:
                move = respecified(task, spec, stood_in_for=self.stand_in(task) is not None)
                if move.task.spec != task.spec:
                    self.apply(move)

    def queue_added(self, task: Task) -> None:
        """Queue the tasks that a task has added, if it is complete."""
        if task.complete and task.added:
            known = set(self.keys(task.project))
            self.put_specs(task.project, {key: spec for key, spec in task.added.items() if key not in known})

    def stand_in(self, task: Task) -> Task | None:
        """Return the fallback that has taken a failed task's place, once that can no longer be undone."""
        if not task.replaced:
            return None
        tasks = self.tasks(task.project)
        found = (tasks.get(key) for key in Fallbacks(tasks).stand_ins(task.key))
        return next((each for each in found if each and each.under_way), None)

    def save(self, task: Task) -> Task:
        """Store a task with no event, for bookkeeping. A change of state goes through `apply`."""
        saved = task.but(version=task.version + 1)
        values = task_columns(saved)
        identity = {"project": task.project, "key": task.key}
        if task.version == 0:
            self.connection.execute(insert(tables.tasks), identity | values)
            return saved
        change = update(tables.tasks).filter_by(**identity, version=task.version).values(values)
        if not self.connection.execute(change).rowcount:
            raise StaleTask(f"{task.name} was changed by something else; try again")
        return saved

    def apply(self, move: Move, **data: object) -> Task:
        """Store a move: the task and its event, in one transaction."""
        data |= {"hold": move.task.hold_code} if move.task.hold_code else {}
        data |= {"pr": move.task.pr.number} if move.task.pr else {}
        self.record(move.task.project, move.event, move.message, move.task.key, **data)
        return self.save(move.stamped(self.now))

    def signal(self, project: str, signals: Iterable[Signal]) -> None:
        for signal in signals:
            self.record(project, signal.kind, "", signal.key, **signal.data)

    def record(self, project: str, kind: str, message: str, key: str | None = None, **data: object) -> None:
        row = {"project": project, "key": key, "kind": kind, "at": _instant(self.now), "message": message}
        self.connection.execute(insert(tables.events), row | {"data": json.dumps(data)})

    def events(
        self,
        project: str,
        after: int = 0,
        kind: str | None = None,
        limit: int | None = None,
        since: datetime | None = None,
        key: str | None = None,
    ) -> list[Event]:
        query = select(tables.events).filter_by(project=project).where(tables.events.c.id > after)
        query = query.filter_by(kind=kind) if kind else query
        query = query.filter_by(key=key) if key else query
        query = query.where(tables.events.c.at >= _instant(since)) if since else query
        return [
            Event(row.id, row.key, row.kind, datetime.fromisoformat(row.at), row.message, json.loads(row.data))
            for row in self.connection.execute(query.order_by(tables.events.c.id).limit(limit))
        ]

    def last_event_id(self) -> int:
        return self.connection.scalar(select(func.max(tables.events.c.id))) or 0

    def task_writes(self) -> int:
        """Return how often tasks have been stored, with or without an event."""
        return int(self.connection.scalar(select(func.sum(tables.tasks.c.version))) or 0)

    def grants(self, project: str | None = None) -> list[Grant]:
        rows = self._select(tables.grants, project=project) if project else self._select(tables.grants)
        return [Grant.model_validate_json(data) for data in rows]

    def put_grant(self, grant: Grant) -> None:
        self._put(tables.grants, grant.model_dump_json(), id=grant.id, project=grant.project)

    def drop_grant(self, grant_id: str) -> None:
        self.connection.execute(delete(tables.grants).filter_by(id=grant_id))

    def capacities(self) -> dict[str, Capacity]:
        return {row.agent: row for row in map(Capacity.model_validate_json, self._select(tables.capacities))}

    def capacity(self, agent: str) -> Capacity:
        return self.capacities().get(agent) or Capacity(agent=agent)

    def put_capacity(self, capacity: Capacity) -> None:
        self._put(tables.capacities, capacity.model_dump_json(), agent=capacity.agent)
        if capacity.reading and capacity.reading not in (known := self.readings(capacity.agent))[-1:]:
            kept = _READINGS.dump_json(with_reading(known, capacity.reading))
            self.put_memo(f"readings:{capacity.agent}", kept.decode())

    def readings(self, agent: str) -> list[Reading]:
        """Return the last day's readings of an agent's quota, oldest first."""
        return _READINGS.validate_json(self.memo(f"readings:{agent}") or "[]")

    def refuse(self, project: str, agent: str, cooldown: Cooldown) -> Capacity:
        """Store that a provider has refused a call. A dead login gets an event, once however often it is met."""
        before = self.capacity(agent)
        self.put_capacity(after := before.refused(cooldown, self.now))
        if after.last_refusal is not before.last_refusal and cooldown.state in _DEAD_LOGINS:
            self.record(
                project, "login_dead", f"{agent} cannot be used: {cooldown.reason}", agent=agent, state=cooldown.state
            )
        return after

    def memo(self, name: str, *, project: str | None = None) -> str | None:
        return next(iter(self._select(tables.memos, name=_memo_name(name, project))), None)

    def put_memo(self, name: str, data: str, *, project: str | None = None) -> None:
        """Store a disposable value. One that names a project goes when that project is forgotten."""
        self._put(tables.memos, data, name=_memo_name(name, project))

    def drop_project(self, name: str) -> None:
        for table in (tables.events, tables.grants, tables.tasks):
            self.connection.execute(delete(table).filter_by(project=name))
        self.connection.execute(delete(tables.projects).filter_by(name=name))
        its_own = tables.memos.c.name.startswith(_memo_name("", name), autoescape=True)
        self.connection.execute(delete(tables.memos).where(its_own))

    def _select(self, table: Table, **where: object) -> list[str]:
        return list(self.connection.scalars(select(table.c.data).filter_by(**where).order_by(*table.primary_key)))

    def _joined(self, column: ColumnElement[str], **where: object) -> list[str]:
        """Read a column as one row, because SQLite's driver gives way to every other thread between two rows."""
        text = self.connection.scalar(select(func.aggregate_strings(column, "\n")).filter_by(**where))
        return text.split("\n") if text else []

    def _put(self, table: Table, data: str, **identity: str) -> None:
        if not self.connection.execute(update(table).filter_by(**identity).values(data=data)).rowcount:
            self.connection.execute(insert(table).values(data=data, **identity))


def task_columns(task: Task) -> dict[str, object]:
    """Return a task's row, without its project and key."""
    settled = settled_at(task)
    return {
        "version": task.version,
        "has_claim": task.claim is not None,
        "settled_at": settled and _instant(settled),
        "data": task.model_dump_json(),
    }


def _memo_name(name: str, project: str | None) -> str:
    return f"{project}/{name}" if project else name


def _instant(moment: datetime) -> str:
    """Write a time with one length and zone, so that the texts sort as the times do."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
