"""What a poll does for the train: keeps each pull request's clearance fresh, and watches the base after a landing."""

from functools import partial

from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.forges.base import News, PullMarks
from subsched_dagster.lifecycle import merging
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.reading import apply_step, working_situation
from subsched_dagster.loops.troubles import for_each_task, unless_forbidden
from subsched_dagster.project import Project
from subsched_dagster.scheduling.merging_state import Landing, Stop
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import may_ask_for_merge, merge_grants
from subsched_dagster.stages.train.clearing import CI_PATIENCE, CI_START, phase, read_clearance
from subsched_dagster.stages.train.reverting import propose_revert
from subsched_dagster.store.looks import Looks
from subsched_dagster.store.stopping import stop_merging
from subsched_dagster.text import one_line


def follow_merging(project: Project, news: News, looks: Looks) -> None:
    situation = working_situation(project)
    tasks = [task for task in situation.tasks.values() if task.pr and task.key not in situation.aboard]
    clear = partial(_clear, project, situation, news, looks)
    for_each_task(project, "see whether it may be merged", tasks, tasks, clear)
    for landing in situation.project.merging.watched:
        if unless_forbidden(project.store, project.name, "CI", partial(_watch, project, situation, landing)) is None:
            _replace(project, landing, None)
    if (stop := situation.project.merging.stop) and stop.revert_asked:
        _revert(project)


def _clear(project: Project, situation: Situation, news: News, looks: Looks, task: Task) -> None:
    """Read a pull request that may be merged, and take one that no longer may out of the merge queue."""
    assert task.pr
    known, awaits = task.followup.clearance, merging.awaits_merge(task)
    is_enqueued = known is not None and known.enqueued and task.pr.state == "open"
    if awaits and (is_enqueued or merge_grants(situation, task) or may_ask_for_merge(situation, task)):
        marks, issue = news.pulls.get(task.pr.number, PullMarks()), news.recent.get(int(task.key))
        mark = None if None in marks or is_enqueued else str((marks, issue))
        facts = (task.pr, known, len(task.followup.heard), phase(task, situation.now), project.settings.merge)
        if looks.is_due(look := f"merge:{task.key}", mark, facts):
            if (clearance := read_clearance(project, task)[0]) == known:
                looks.done(look)
            else:
                task = apply_step(project.store, task, partial(merging.cleared, clearance=clearance))
    if is_enqueued and task.pr and (now := task.followup.clearance) and now.enqueued:
        obstacle = merging.obstacle_to(task, project.settings)
        if not awaits or (obstacle and not obstacle.is_passing):
            project.forge.merger.dequeue(task.pr)
            apply_step(project.store, task, partial(merging.cleared, clearance=now.but(enqueued=False)))


def _watch(project: Project, situation: Situation, landing: Landing) -> bool:
    """Stop merging if a check that passed before a landing fails after it."""
    ci, age = project.forge.ci, situation.now - landing.at
    checks = ci.of(landing.after)
    failed = [check for check in checks if check.state == "failed"]
    before = {check.name for check in ci.of(landing.before) if check.state == "failed"} if failed else set()
    if new := [check for check in failed if check.name not in before]:
        reason = f"CI fails on {project.forge.host.base_name} ({one_line(', '.join(check.name for check in new))})"
        stop = Stop(reason=reason, output=ci.log(new[0]), keys=landing.keys)
        with project.store.write() as ledger:
            if landing in ledger.project(project.name).merging.watched:
                stop_merging(ledger, project.name, stop)
    elif any(check.state == "pending" for check in checks):
        _replace(project, landing, landing.but(has_ci=True) if age < CI_PATIENCE else None)
    elif checks or age > CI_START:
        _replace(project, landing, None)
    return True


def _replace(project: Project, old: Landing, new: Landing | None) -> None:
    if new != old:
        with project.store.write() as ledger:
            state = ledger.project(project.name)
            kept = (new if each == old else each for each in state.merging.watched)
            ledger.put_project(state.with_merging(watched=tuple(filter(None, kept))))


def _revert(project: Project) -> None:
    """Open the revert that the board has asked for, as that has no token."""
    try:
        propose_revert(project)
    except SubschedError as error:
        if isinstance(error, Outage) and not error.lasting:
            raise
        with project.store.write() as ledger:
            if stop := (state := ledger.project(project.name)).merging.stop:
                ledger.put_project(state.with_merging(stop=stop.but(revert_asked=False, revert_problem=str(error))))
                ledger.record(project.name, "trouble", f"cannot open the revert: {error}")
