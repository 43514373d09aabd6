"""Plans what is left of a request, revises it, and splits a wave."""

import json
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from subsched_dagster.config import document
from subsched_dagster.config.faults import suggest
from subsched_dagster.config.forge import Selection
from subsched_dagster.config.manifest import Manifest
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.local import REF
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.plans.plan_sources import known_project
from subsched_dagster.operations.plans.traces import recorded_traces
from subsched_dagster.operations.projects import open_project
from subsched_dagster.operations.request import Request
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.text import display
from subsched_dagster.views.planning import Backlog, Forecast, forecast, from_manifest, from_project
from subsched_dagster.workspace.tree import Tree


def manifest_of(content: Mapping[str, Any]) -> Manifest:
    """Return the manifest that a mapping describes. It goes by way of text, to meet the same checks as a file."""
    return document.parse(Path("manifest"), json.dumps(dict(content), indent=1, default=str), Manifest, is_json=True)


def with_manifest(request: Request, manifest: Manifest, keys: Set[str] | None = None) -> Request:
    keys = {entry.id for entry in manifest.tasks} if keys is None else keys
    return replace(request, manifest=manifest, selection=Selection(mode="manifest", keys=frozenset(keys)))


def what_is_left(request: Request, warn: Callable[[str], None]) -> Forecast:
    """Return the forecast for those of a request's tasks that are not finished."""
    if request.manifest:
        tasks = _tasks(request, request.manifest)
    else:
        project = open_project(Home.locate(), request.described.root)
        checkout = project.checkout.but(settings_path=request.described.settings_path)
        tasks = dict(from_project(replace(project, checkout=checkout), warn).tasks)
    selection = request.effective_selection
    kept = {key: task for key, task in tasks.items() if task.complete or task.spec.closed or selects(selection, task)}
    return forecast(Backlog(kept, request.settings), None, None)


def obstacles(left: Forecast) -> list[str]:
    """Return a line for each thing in a forecast that the plan cannot get past by itself."""
    cycles = [cycle for cycle in left.plan.cycles if cycle.resolution == "user_required"]
    return [
        *(f"the cycle {' → '.join(map(display, each.path))} needs an order, or one edge less" for each in cycles),
        *(f"{display(key)} waits for {ref}, which is outside the plan" for key, ref in left.external),
    ]


def revised(request: Request, remaining: Set[str] | None, new_tasks: Sequence[Mapping[str, Any]]) -> Request:
    """Return the request with only the `remaining` tasks, and with the new ones. Nothing is stored.

    A task that is running or complete stays, as does the fallback of one that stays.
    """
    if not (before := request.manifest):
        if remaining is not None or new_tasks:
            raise InvalidInput("the settings select this plan's issues; label or cancel an issue to change it")
        return request
    content = before.model_dump(mode="json", exclude_unset=True)
    manifest = manifest_of(content | {"tasks": [*content["tasks"], *map(dict, new_tasks)]})
    tasks, keys = _tasks(request, manifest), set(request.effective_selection.keys)
    if remaining is not None:
        if unknown := sorted(remaining - tasks.keys()):
            raise InvalidInput(f"unknown task {unknown[0]!r}; {suggest(unknown[0], tasks)}")
        keys = {*remaining, *(key for key in keys if tasks[key].under_way)}
    keys |= {entry.id for entry in manifest.tasks[len(before.tasks) :]}
    while fallbacks := {tasks[key].spec.policy.fallback or key for key in keys} - keys:
        keys |= fallbacks
    after = with_manifest(request, manifest, keys)
    needs = Backlog(tasks, request.settings).plan().needs
    for key in sorted(keys & needs.keys()):
        for need in (tasks[each] for each in needs[key] if each in tasks):
            if not (need.is_issue or need.complete or selects(after.effective_selection, need)):
                raise InvalidInput(f"{key} needs {need.name}; keep both, or neither")
    return after


def split_wave(project: Project, wave: int, key: str) -> None:
    """Let the tasks that do not need this one pass its wave's barrier without it."""
    with project.store.write() as ledger:
        task, situation = ledger.task(project.name, key), ledger.situation(project.name, project.settings)
        if task.complete:
            raise InvalidInput(f"{task.name} is complete, so it holds nothing up")
        if (found := situation.wave_of(key)) != wave:
            raise InvalidInput(f"{task.name} is in {'no wave' if found is None else f'wave {found}'}, not wave {wave}")
        unfinished = {
            each for each in situation.project.stragglers & situation.tasks.keys() if not situation.tasks[each].complete
        }
        ledger.put_project(situation.project.but(stragglers=frozenset({key, *unfinished})))
        ledger.record(project.name, "wave_split", f"split from wave {wave}; what does not need it goes ahead", key)


def _tasks(request: Request, manifest: Manifest) -> dict[str, Task]:
    """Return the queue as it would be with the manifest in it."""
    root, stored = request.described.root, {}
    if project := known_project(root):
        with project.store.read() as ledger:
            stored = ledger.tasks(project.name)
    traces = recorded_traces(project.store, project.name, manifest) if project else {}
    listed = from_manifest(manifest, Tree.first_of(root, REF, "HEAD"), request.settings, traces).tasks
    return stored | {key: stored.get(key, task).but(spec=task.spec) for key, task in listed.items()}
