"""Builds the `backlog` code location: one asset a planned task, one group a wave."""

import os
from collections.abc import Iterator, Sequence

from dagster import (
    AssetCheckResult,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    AssetSpec,
    Definitions,
    multi_asset,
)

from subsched_dagster.defs.backlog_news import NOT_STUCK, facts_of
from subsched_dagster.defs.endings import fail
from subsched_dagster.defs.location import location_defaults
from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import for_showing
from subsched_dagster.operations.backlog import put_first
from subsched_dagster.project import Project
from subsched_dagster.runtime.environment import SUPERVISED_VARIABLE
from subsched_dagster.scheduling.drawn import DrawnTask, drawn_tasks, state_of
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.stages.runner.running import links
from subsched_dagster.store.database import Store
from subsched_dagster.text import code_span, one_line


def backlog_definitions(home: Home) -> Definitions:
    store, assets = Store(home), []
    with store.read() as ledger:
        states = ledger.projects()
    for state in states:
        try:
            situation = for_showing(Project(home, store, state))[0].situation()
            drawn = drawn_tasks(situation, overview(situation))
        except InvalidInput:  # a graph past the limits, as its sensors and `status` say
            continue
        if drawn:
            assets.append(_nodes(Names(state.name), drawn))
    return Definitions.merge(location_defaults(SubschedResource(home=home, store=store)), Definitions(assets=assets))


def _nodes(names: Names, drawn: Sequence[DrawnTask]) -> AssetsDefinition:
    """Return one project's tasks as assets. Launching one queues its task, and materializes nothing."""
    keys = {node.view.task.key: names.node(node.view.task.key, node.view.task.spec.title) for node in drawn}
    # Only subsched's supervisor loads the graph again as states change. Elsewhere they would go stale.
    is_redrawn = SUPERVISED_VARIABLE in os.environ

    def spec(node: DrawnTask) -> AssetSpec:
        view, task = node.view, node.view.task
        title = code_span(task.spec.title) if one_line(task.spec.title) else ""
        reason = f"\n\n{code_span(view.reason, 600)}" if view.reason else ""
        return AssetSpec(
            keys[task.key],
            deps=[keys[before] for before in node.before],
            description=f"{state_of(view)}: {title}{reason}" if is_redrawn else title or None,
            group_name=names.of(node.group),
            metadata=metadata({"task": task.name, **(facts_of(view) if is_redrawn else links(task))}),
            skippable=True,
        )

    meaning = "Neither the task nor any that it needs waits for a person."
    checks = [AssetCheckSpec(NOT_STUCK, asset=key, description=meaning) for key in keys.values()]

    # One op for all the nodes, so that a launch of many is one request.
    @multi_asset(name=names.of("request"), specs=list(map(spec, drawn)), check_specs=checks, can_subset=True)
    def nodes(context: AssetExecutionContext, subsched: SubschedResource) -> Iterator[AssetCheckResult]:
        project, selected = subsched.project(names.project), context.selected_asset_keys
        chosen = [key for key, node in keys.items() if node in selected]
        try:
            for line in put_first(project, chosen):
                context.log.info(line)
            views = {keys[view.task.key]: view for view in overview(project.situation()) if view.task.key in keys}
        except SubschedError as error:
            obstacles = [str(error)]
        else:
            for check in context.selected_asset_check_keys:
                view = views[check.asset_key]
                yield AssetCheckResult(
                    asset_key=check.asset_key, passed=not view.stuck, metadata=metadata(facts_of(view))
                )
            obstacles = [
                f"{view.task.name} cannot start: {view.reason}. Once it can, it goes first."
                for node in selected
                if (view := views[node]).stuck
            ]
        if obstacles:
            fail("\n".join(obstacles[:20]))

    return nodes
