"""Plans a backlog from a file or from the project, and forecasts its schedule. It queues nothing."""

import json
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from subsched_dagster.config.issue_list import load_issue_list
from subsched_dagster.config.manifest import Manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.config.waves import Barrier
from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.forges.specs import (
    HOW_TO_DEPEND,
    Access,
    issue_policy,
    issue_spec,
    manifest_specs,
    unread_dependencies,
)
from subsched_dagster.graph.cycles import JOIN
from subsched_dagster.graph.model import Edge, EdgeType
from subsched_dagster.graph.plan import Plan, make_plan
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.backlog import nodes_of, orders_of, with_whole_orders
from subsched_dagster.scheduling.simulation import TimedTask, makespan, simulate
from subsched_dagster.text import display
from subsched_dagster.workspace.tree import Tree

DEFAULT_SLOTS = 4


@dataclass(frozen=True)
class Backlog:
    """The tasks to plan, which need not be queued."""

    tasks: Mapping[str, Task]
    """Finished ones are not planned, but they meet dependencies and their durations inform the estimates."""
    settings: Settings

    @classmethod
    def of(cls, specs: Mapping[str, Spec], settings: Settings) -> "Backlog":
        return cls({key: Task(project="", key=key, spec=spec) for key, spec in specs.items()}, settings)

    def plan(self, orders: Sequence[Sequence[str]] = ()) -> Plan:
        """Plan the unfinished tasks. `orders` say how to run the members of cycles, as `dependencies.order` does."""
        orders = [*orders_of(self.tasks, self.settings), *orders]
        over = {key for key, task in self.tasks.items() if task.complete or task.spec.closed}
        over -= with_whole_orders(self.tasks.keys() - over, self.tasks, orders)
        nodes = nodes_of(self.tasks, self.tasks.keys() - over, self.settings)
        if over:
            nodes = tuple(
                node._replace(depends_on=tuple(key for key in node.depends_on if key not in over)) for node in nodes
            )
        return make_plan(nodes, orders)


def from_manifest(manifest: Manifest, base: Tree, settings: Settings, traces: Mapping[str, Access]) -> Backlog:
    return Backlog.of(manifest_specs(manifest, base, traces), settings)


def from_issue_list(path: Path, settings: Settings) -> Backlog:
    """Return the backlog in a file that `gh issue list --json` printed."""
    issues = load_issue_list(path)
    if repeated := [number for number, count in Counter(issue.number for issue in issues).items() if count > 1]:
        raise InvalidInput(f"{path}: #{repeated[0]} is listed twice; a plan takes one repository's issues, each once")
    specs = {
        str(issue.number): issue_spec(
            str(issue.number), issue.title, issue.body, issue.url, issue.labels or (), issue.repo
        ).but(policy=issue_policy(str(issue.number), issue.labels or (), settings))
        if issue.is_open
        else Spec(source="issue", title=issue.title, closed="completed")
        for issue in issues
    }
    return Backlog.of(specs, settings)


def from_project(project: Project, warn: Callable[[str], None]) -> Backlog:
    """Return the queue, together with the issues that the settings select as they are on the forge now."""
    situation, settings = project.situation(), project.settings
    tasks = dict(situation.tasks)
    try:
        found = project.forge.tracker.selected(settings.forge.selection) if project.repo_slug else {}
    except Outage as outage:
        warn(f"Planning only what is queued: {outage}")
        found = {}
    for key, spec in found.items():
        if not settings.forge.excluding(spec.labels):
            tasks[key] = tasks[key].but(spec=spec) if key in tasks else Task(project=project.name, key=key, spec=spec)
    natively_closed = {ref: how for task in tasks.values() for ref, how in task.spec.closed_blockers.items()}
    for ref, how in {**situation.project.closed_refs, **natively_closed}.items():
        if how == "completed" and ref not in tasks:
            tasks[ref] = Task(project=project.name, key=ref, spec=Spec(source="issue", title=ref, closed=how))
    return Backlog(
        {key: task.but(stage=None) if task.stage is Stage.MERGE else task for key, task in tasks.items()}, settings
    )


@dataclass(frozen=True)
class Forecast:
    """A plan, and how it would run with `slots` tasks at once under the barrier `gate`."""

    plan: Plan
    slots: int
    gate: Barrier
    tasks: Mapping[str, Task] = field(default_factory=dict)
    """The tasks, for their titles and text. Without them, `unread` is empty."""

    @cached_property
    def schedule(self) -> list[TimedTask]:
        return simulate(self.plan, self.slots, self.gate)

    @property
    def needs_operator(self) -> bool:
        """Whether a dependency cycle holds tasks until a person breaks it."""
        return bool(self.plan.held)

    @cached_property
    def waves(self) -> list[list[str]]:
        waves: list[list[str]] = [[] for _ in range(1 + max(self.plan.waves.values(), default=-1))]
        for key in self.plan.nodes:
            if key in self.plan.waves:
                waves[self.plan.waves[key]].append(key)
        return waves

    @property
    def worth_competing(self) -> list[str]:
        """The tasks on the critical path, where a failure delays everything, less the fallbacks that stand by."""
        return [key for key in self.plan.critical_path() if self.plan.nodes[key].duration_ms]

    @property
    def external(self) -> list[tuple[str, str]]:
        """Each task that needs something outside the plan, paired with what it needs."""
        nodes = self.plan.nodes
        return [(key, display(ref)) for key, node in nodes.items() for ref in node.depends_on if ref not in nodes]

    @cached_property
    def unread(self) -> list[tuple[str, str]]:
        """Each sentence that looks like a dependency but was not read as one, after its task's key."""
        specs = {key: self.tasks[key].spec for key in self.plan.nodes if key in self.tasks}
        return [(key, sentence) for key, spec in specs.items() for sentence in unread_dependencies(key, spec)]

    def as_json(self) -> str:
        return json.dumps(self.as_dict())

    def as_dict(self) -> dict[str, Any]:
        """Return what `subsched plan --json` prints."""
        plan, edges = self.plan, [_edge(edge) for edge in self.plan.edges]
        return {
            "generated_at": round(time.time() * 1000),
            "task_count": sum(not key.startswith(JOIN) for key in plan.nodes),
            "wave_count": len(self.waves),
            "slots": self.slots,
            "gate": self.gate,
            "critical_path_task_ids": plan.critical_path(),
            "suggested_competitive_task_ids": self.worth_competing,
            "estimated_duration_ms": makespan(self.schedule),
            "waves": [
                {
                    "wave_index": index,
                    "tasks": keys,
                    "estimated_duration_ms": max(plan.nodes[key].duration_ms for key in keys),
                }
                for index, keys in enumerate(self.waves)
            ],
            "dependency_graph": edges,
            "implicit_edges_added": [
                edge for edge in edges if edge["type"] not in (EdgeType.EXPLICIT, EdgeType.PROMOTION)
            ],
            "cycles_detected": [
                {"cycle_path": cycle.path, "resolution": cycle.resolution, "tasks": cycle.members}
                | ({"removed_edge": _edge(cycle.removed)} if cycle.removed else {})
                for cycle in plan.cycles
            ],
            "file_conflicts_resolved": [
                {"file_path": path, "conflicting_tasks": keys, "kept_in_wave": keys[0], "promoted_to_wave": wave}
                for path, keys, wave in plan.conflicts
            ],
            "held_task_ids": [key for key in plan.nodes if key in plan.held],
            "schedule": [{"task_id": key, "start_ms": start, "end_ms": end} for key, start, end in self.schedule],
            "external_dependencies": [{"task_id": key, "ref": ref} for key, ref in self.external],
            "unread_dependencies": [
                {"task_id": key, "sentence": sentence, "advice": HOW_TO_DEPEND} for key, sentence in self.unread
            ],
        }


def forecast(
    backlog: Backlog, slots: int | None, gate: Barrier | None, orders: Sequence[Sequence[str]] = ()
) -> Forecast:
    """Plan a backlog. Where `slots` or `gate` is None, it comes from the settings."""
    plan, execution = backlog.plan(orders), backlog.settings.execution
    source = next((node.base for node in plan.nodes.values()), "manifest")
    default_slots = execution.concurrency if "execution" in backlog.settings.model_fields_set else DEFAULT_SLOTS
    return Forecast(plan, slots or default_slots, gate or backlog.settings.waves.barrier_for(source), backlog.tasks)


def _edge(edge: Edge) -> dict[str, Any]:
    facts: dict[str, Any] = {"from": edge.before, "to": edge.after, "type": edge.type}
    return facts if edge.confidence is None else facts | {"confidence": edge.confidence, "file_path": edge.path}
