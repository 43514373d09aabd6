"""Brings the tasks up to date with their pull requests' merges and closings, once and without a daemon."""

from typing import Literal

from pydantic import BaseModel

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import repo_setting
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.loops.reading import apply_step
from subsched_dagster.operations.upkeep.maintenance import Maintenance, maintain
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.stages.merge import on_state_change

Action = Literal["COMPLETE", "NEEDS_HUMAN", "UPDATED", "UNCHANGED"]


class Item(BaseModel):
    issue_number: int
    pr: int
    from_status: Status
    action: Action
    """UPDATED is a reopening, or a pull request of a stack that has to be replaced."""
    reason: str


class Reconciliation(BaseModel):
    reconciled_complete: int
    reconciled_needs_human: int
    unchanged: int
    dry_run: bool
    items: list[Item]
    pruned: Maintenance | None


def reconcile(project: Project, *, dry_run: bool, prune: bool = False) -> Reconciliation:
    if not project.repo_slug:
        raise InvalidInput(f"name a repository with {repo_setting(project.settings)} or --repo owner/name")
    unfinished = [each for each in overview(project.situation()) if each.task.pr and not each.task.complete]
    items = [_reconcile(project, view, dry_run=dry_run) for view in unfinished]
    actions = [item.action for item in items]
    return Reconciliation(
        reconciled_complete=actions.count("COMPLETE"),
        reconciled_needs_human=actions.count("NEEDS_HUMAN"),
        unchanged=actions.count("UNCHANGED"),
        dry_run=dry_run,
        items=items,
        pruned=maintain(project, dry_run=dry_run) if prune else None,
    )


def _reconcile(project: Project, view: TaskView, *, dry_run: bool) -> Item:
    task, known = view.task, view.task.pr
    assert known

    def item(action: Action, reason: str) -> Item:
        return Item(issue_number=int(task.key), pr=known.number, from_status=view.status, action=action, reason=reason)

    if task.claim:
        return item("UNCHANGED", "a pass is working on it")
    if (pr := project.forge.host.pull_request(known)).state == known.state:
        return item("UNCHANGED", f"{pr.url} is still {pr.state}")
    step = on_state_change(project, task, pr)
    if not dry_run and apply_step(project.store, task, step).version == task.version:
        return item("UNCHANGED", "something else changed it meanwhile")
    move = step(task)
    return item(
        "COMPLETE" if move.task.complete else "NEEDS_HUMAN" if move.task.needs_human else "UPDATED", move.message
    )
