"""Builds the `backlog` code location: one asset a planned task, one group a wave."""

from collections.abc import Iterator, Mapping, Sequence

from dagster import (
    AssetExecutionContext,
    AssetKey,
    AssetMaterialization,
    AssetsDefinition,
    AssetSpec,
    Definitions,
    MaterializeResult,
    multi_asset,
)

from subsched_dagster.defs.location import location_defaults
from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.backlog import put_first
from subsched_dagster.project import Project
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.context import Link
from subsched_dagster.stages.runner.running import links
from subsched_dagster.store.database import Store
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.text import code_span, one_line
from subsched_dagster.views.backlog import drawn_edges


def backlog_definitions(home: Home) -> Definitions:
    store, assets = Store(home), []
    with store.read() as ledger:
        states = ledger.projects()
    for state in states:
        project = Project(home, store, state)
        try:
            situation = project.situation()
            edges = drawn_edges(situation.plan)
        except InvalidInput:  # its sensors and `status` say what is wrong
            continue
        if edges:
            assets.append(_nodes(project, situation, edges))
    return Definitions.merge(location_defaults(SubschedResource(home=home, store=store)), Definitions(assets=assets))


def deliveries(store: Store, tasks: Sequence[Task]) -> list[AssetMaterialization]:
    """Return the materializations that turn delivered tasks' nodes green.

    They belong to an asset key, which has the task's title in it. So that title is stored, and outlasts a renaming.
    """
    with store.write() as ledger:
        for task in tasks:
            ledger.put_memo(_title_memo(task), _title_in_key(ledger, task), project=task.project)
        return [AssetMaterialization(_key(ledger, task), metadata=metadata(links(task))) for task in tasks]


def _nodes(project: Project, situation: Situation, edges: Mapping[str, Sequence[str]]) -> AssetsDefinition:
    """Return one project's tasks as assets. Launching one queues its task, and materializes nothing."""
    names = Names(project.name)
    with project.store.read() as ledger:
        keys = {key: _key(ledger, situation.tasks[key]) for key in edges}

    def spec(task: Task) -> AssetSpec:
        held = task.key in situation.plan.held
        return AssetSpec(
            keys[task.key],
            deps=[keys[before] for before in edges[task.key]],
            description=code_span(task.spec.title) if one_line(task.spec.title) else None,
            group_name=names.of("held_by_a_cycle" if held else f"wave_{situation.wave_of(task.key)}"),
            metadata=metadata({"task": task.name, "issue": Link(task.spec.url or "")}),
            skippable=True,
        )

    # One op for all the nodes, so that a launch of many is one request.
    @multi_asset(name=names.of("request"), specs=[spec(situation.tasks[key]) for key in edges], can_subset=True)
    def nodes(context: AssetExecutionContext, subsched: SubschedResource) -> Iterator[MaterializeResult[None]]:
        selected = context.selected_asset_keys
        chosen = [key for key, node in keys.items() if node in selected]
        for line in put_first(subsched.project(names.project), chosen):
            context.log.info(line)
        yield from ()  # queued is not delivered

    return nodes


def _key(ledger: Ledger, task: Task) -> AssetKey:
    return Names(task.project).node(task.key, _title_in_key(ledger, task))


def _title_in_key(ledger: Ledger, task: Task) -> str:
    fixed = ledger.memo(_title_memo(task), project=task.project) if task.complete else None
    return one_line(task.spec.title) if fixed is None else fixed


def _title_memo(task: Task) -> str:
    return f"node:{task.key}"
