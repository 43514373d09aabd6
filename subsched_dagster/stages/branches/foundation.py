"""Finds what a task builds on: the base branch, one that a person chose, or its blockers' open pull requests."""

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.stacks import chosen_base, parents_of, signature
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project, destination_of
from subsched_dagster.stages.branches.delivered import check_blockers
from subsched_dagster.workspace import history


class StackHeld(SubschedError):
    """A pull request that the task builds on has been closed, or its branch is gone."""


class ParentsConflict(history.Conflict):
    pass


def fetch_foundation(project: Project, task: Task) -> Base:
    base = destination_of(project, task).fetch_base()
    check_blockers(project, task, base)
    if task.is_issue and (task.stack or project.settings.dependencies.start == "stacked"):
        base = _stacked(project, task, base)
    if not base.stack and (name := chosen_base(task, base.name)) and (tip := project.forge.host.fetch_named(name)):
        return Base(name, tip)
    return base


def _stacked(project: Project, task: Task, base: Base) -> Base:
    situation, repository = project.situation(whole=False), project.repository
    needs = situation.plan.needs.get(task.key, ())
    if not (parents := parents_of(needs, situation.tasks)):
        return base
    tips = {}
    for parent in parents.values():
        if not (parent.pr and parent.pr.state == "open" and (tip := project.forge.host.fetch_branch(parent))):
            raise StackHeld(f"{parent.name} has no open pull request")
        tips[parent.branch] = tip
    if any(need not in parents for need in needs):  # a blocker that was merged after the parents left the base
        tips[base.name] = base.commit
    needed = {
        name: tip
        for name, tip in tips.items()
        if not any(other != tip and repository.descends(other, tip) for other in tips.values())
    }
    if len(needed) == 1:
        ((name, tip),) = needed.items()
        return Base(name, tip, signature(parents))
    try:
        merged = history.merge_all(repository, list(needed.values()))
    except history.Conflict as conflict:
        raise ParentsConflict(conflict.files) from None
    merged = project.seal.once(merged, list(needed.values()))
    return Base(f"{task.branch_prefix}base-{task.key}", merged, signature(parents), is_ours=True)
