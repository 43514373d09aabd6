"""Follows each open pull request: its merge, its stack, what people say, its conflicts and its CI."""

from functools import partial

from subsched_dagster.forges.base import News, PullMarks
from subsched_dagster.lifecycle import following
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import parents_of, signature
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.ci import ci_step
from subsched_dagster.loops.conversation import listen
from subsched_dagster.loops.merging import follow_merging
from subsched_dagster.loops.reading import apply_step, working_situation
from subsched_dagster.loops.status_comments import update_comments
from subsched_dagster.loops.troubles import Troubles, unless_forbidden
from subsched_dagster.project import Project
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.merge import on_state_change
from subsched_dagster.stages.train.clearing import phase
from subsched_dagster.store.looks import Looks


def follow_pull_requests(project: Project) -> None:
    """Follow each task's pull request, act on what people have said, and bring subsched's comments up to date."""
    situation = working_situation(project)
    with project.store.read() as ledger:
        if not any(key.isdecimal() for key in ledger.keys(project.name)):
            return
    unfinished = [task for task in situation.tasks.values() if not task.complete]
    numbers = {task.pr.number for task in unfinished if task.pr}
    numbers |= {task.hold.rival for task in unfinished if task.hold and task.hold.rival}
    news, looks = project.forge.news(numbers), Looks(project.store, project.name)
    planned = (
        situation.tasks.get(key) for key in [*situation.plan.tasks, *situation.plan.held]
    )  # a parent before its stack
    landing = () if situation.project.merging.is_trial else situation.aboard
    idle = [task for task in planned if task and not (task.complete or task.claim or task.key in landing)]
    troubles = Troubles(project, "follow its pull request")
    for task in idle:
        with troubles.isolating(task.key):
            _follow_state(project, situation, task, news, looks)
    listen(project, news, looks, troubles.reasons.keys())
    for key in (task.key for task in idle if task.pr and task.key not in troubles.reasons):
        with troubles.isolating(key):
            _follow_checks(project, situation, project.task(key), news, looks)
    troubles.store(situation.tasks.values())
    follow_merging(project, news, looks)
    looks.store()
    update_comments(project)


def _follow_state(project: Project, situation: Situation, seen: Task, news: News, looks: Looks) -> None:
    """Take in a merge, a closing, a new head, a change in its stack, or the end of someone else's pull request."""
    rival = (
        PullRequest(number=seen.hold.rival, url="", state="open", head="") if seen.hold and seen.hold.rival else None
    )
    if not (known := seen.pr or rival):
        return
    look = f"state:{seen.key}"
    is_due = looks.is_due(look, news.pulls.get(known.number, PullMarks()).state, known)
    pr = project.forge.host.pull_request(known) if is_due else known
    if not seen.pr and pr.state == "closed":
        apply_step(project.store, seen, following.no_longer_addressed)
    elif not seen.pr:
        looks.done(look)
    elif pr.state != known.state:
        apply_step(project.store, seen, on_state_change(project, seen, pr))
    else:
        if pr == known:
            looks.done(look)
        else:
            seen = apply_step(project.store, seen, partial(following.pull_request_updated, pr=pr))
        parents = _parents(project, situation, seen) if following.is_followed(seen) else None
        if parents is not None and signature(parents) != seen.stack:
            apply_step(project.store, seen, following.stack_changed)


def _parents(project: Project, situation: Situation, task: Task) -> dict[str, Task] | None:
    """Return the tasks that it is stacked on, read again as this poll may have moved one. None if one is closed."""
    parents = parents_of(situation.plan.needs.get(task.key, ()), working_situation(project).tasks) if task.stack else {}
    return None if any(parent.pr and parent.pr.state == "closed" for parent in parents.values()) else parents


def _follow_checks(project: Project, situation: Situation, task: Task, news: News, looks: Looks) -> None:
    """Act on a conflict with the base, or else on CI."""
    if task.claim or not following.is_followed(task) or _parents(project, situation, task) is None:
        return
    assert task.pr
    pr, marks, followup = task.pr, news.pulls.get(task.pr.number, PullMarks()), task.followup
    if pr.mergeable is False and looks.is_due(look := f"conflict:{task.key}", marks.state, pr, followup.unmergeable):
        if step := _conflict_step(project, task, pr):
            apply_step(project.store, task, step)
            return
        looks.done(look)
    facts = (pr.head, pr.base, task.hold_code, followup.pushed_at, phase(task, situation.now))
    if project.settings.execution.ci_monitoring and looks.is_due(look := f"ci:{task.key}", marks.ci, facts):
        step = unless_forbidden(project.store, project.name, "CI", lambda: ci_step(project, task, marks, situation))
        if not step or apply_step(project.store, task, step).version != task.version:
            looks.done(look)


def _conflict_step(project: Project, task: Task, pr: PullRequest) -> Step | None:
    host = project.forge.host
    if task.followup.unmergeable == (mark := f"{pr.head} {host.fetch_base().commit}"):
        return None
    # An adopted pull request may have no work here but its branch.
    return partial(following.unmergeable, mark=mark, tip=None if task.commits.head else host.fetch_branch(task))
