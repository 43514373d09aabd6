"""Reads a task again as its pass starts. The last poll may be half a minute old, and vets no text."""

from functools import partial

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.lifecycle import moves, passes
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.stages.runner.blockers import read_blockers
from subsched_dagster.stages.runner.claim import Refusal, refund
from subsched_dagster.stages.runner.outages import delay
from subsched_dagster.stages.runner.vetting import vet


def refresh(project: Project, key: str) -> None:
    """Read the task's issue and blockers again, and store what is found, an outage included."""
    with project.store.read() as ledger:
        if (task := ledger.find_task(project.name, key)) is None:
            raise Refusal(f"there is no task {key}")
        down = ledger.project(project.name).down(FORGE, ledger.now)
    if task.claim and task.claim.run_id:  # the pass has started
        if task.is_issue:
            project.forge.assume_unchanged()
        return
    try:
        if down and task.is_issue:
            raise Outage(FORGE, down.reason)
        if task.is_issue:
            spec = project.forge.tracker.refresh(task)
            with project.store.write() as ledger:
                ledger.put_specs(project.name, {key: spec})
            if not (spec.closed or task.complete or task.needs_human):
                _store_brief(project, project.task(key).but(spec=spec))
        if not down:
            read_blockers(project, [project.task(key)], again=True)
    except (NotFound, Rejected, Outage) as error:
        outage = error if isinstance(error, Outage) else Outage(FORGE, str(error))
        delayed = (
            partial(moves.delayed, why=str(outage)) if down else delay(project, task, outage, suspect=outage.lasting)
        )
        with project.store.write() as ledger:
            if (task := ledger.task(project.name, key)).claim and not task.claim.run_id:
                ledger.apply(delayed(task.but(claim=None)))
        raise Refusal(f"{task.name} does not start: {outage}") from None


def _store_brief(project: Project, seen: Task) -> None:
    brief = vet(project, seen)
    with project.store.write() as ledger:
        task = ledger.task(project.name, seen.key)
        if brief:
            ledger.save(_with_prefix(task, project).but(brief=brief))
        elif not task.cancelled:
            ledger.apply(passes.untrusted(task))
            if not task.begun:  # or outsiders could spend the budget
                refund(ledger, task)


def _with_prefix(task: Task, project: Project) -> Task:
    """Name the task's branch by the settings, unless that has been pushed or an agent is at work on it."""
    is_free = not task.begun or task.stage in (Stage.PLAN, Stage.PLAN_REVIEW, Stage.VERIFICATION, Stage.PULL_REQUEST)
    if task.pr or task.commits.pushed or not is_free:
        return task
    return task.but(branch_prefix=project.settings.forge.pull_requests.branch_prefix)
