"""Works out the events that keep the backlog's nodes up to date: deliveries, and the check `not_stuck`."""

import hashlib
import json

from dagster import AssetCheckEvaluation, AssetCheckSeverity, AssetMaterialization, AssetObservation

from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.project import Project
from subsched_dagster.scheduling.drawn import drawn_tasks, state_of
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.stages.context import Facts
from subsched_dagster.stages.runner.running import links

NOT_STUCK = "not_stuck"
MAX_NODES_A_TICK = 100
News = AssetMaterialization | AssetObservation | AssetCheckEvaluation


def facts_of(view: TaskView) -> Facts:
    return {"state": state_of(view), "reason": view.reason, **links(view.task)}


def backlog_news(project: Project, cursor: str | None) -> tuple[list[News], str]:
    """Return the events for the nodes that have changed, and the next cursor.

    The cursor holds a digest of what each node was last told, so new storage or a renamed node is told again. A node
    that has never been stuck or delivered is told nothing.
    """
    seen, told = json.loads(cursor or "[null, {}]")
    with project.store.read() as ledger:
        if (last_event := ledger.last_event_id()) == seen:
            return [], cursor or ""
        situation = ledger.situation(project.name, project.settings)
    views = {node.view.task.key: node.view for node in drawn_tasks(situation, overview(situation))}
    told = {key: digest for key, digest in told.items() if key in views}
    due = [
        key
        for key, view in views.items()
        if (view.stuck or view.task.complete or key in told) and _digest(view) != told.get(key)
    ]
    # A node that is told before one that it needs would show as out of date.
    due.sort(key=lambda key: (views[key].task.complete, views[key].task.finished_at or situation.now))
    news: list[News] = []
    for key in due[:MAX_NODES_A_TICK]:
        view, facts = views[key], metadata(facts_of(views[key]))
        node = Names(project.name).node(key, view.task.spec.title)
        news += [AssetMaterialization(node, metadata=facts)] if view.task.complete else []
        news.append(AssetCheckEvaluation(node, NOT_STUCK, not view.stuck, facts, severity=AssetCheckSeverity.ERROR))
        told[key] = _digest(view)
    return news, json.dumps([None if due[MAX_NODES_A_TICK:] else last_event, told])


def _digest(view: TaskView) -> str:
    shown = (view.task.spec.title, view.task.complete, view.stuck and view.reason)
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:8]
