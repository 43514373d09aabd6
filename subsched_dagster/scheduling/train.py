"""Chooses what the project's train takes next. The sensor, the train itself and `status` all ask this."""

from collections.abc import Mapping
from dataclasses import dataclass

from subsched_dagster.graph.model import key_order
from subsched_dagster.lifecycle.merging import approval_needed, awaits_merge, clearance_of, obstacle_to
from subsched_dagster.lifecycle.stacks import parents_of, signature
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.dispatch import NO_ROOM, grant_for, outage_wait, project_wait
from subsched_dagster.scheduling.grant import Grant, selects
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.text import clock

MAX_TRIED = 100
BRIEF_BREAKS = 6
_NO_CONSENT = "its merge was asked for, and waits for `subsched merge` or a grant with --allow-merge"


@dataclass(frozen=True)
class Train:
    lead: str
    """The task whose claim and partition the run has."""
    keys: tuple[str, ...]
    """In dependency order. With none, only the base is gated, to confirm a landing."""
    is_trial: bool = False


def in_order(situation: Situation) -> list[Task]:
    """Return the tasks that only wait to be merged, each after those that it needs."""
    waves = situation.plan.waves
    tasks = (task for task in situation.tasks.values() if awaits_merge(task) and task.key in waves)
    return sorted(tasks, key=lambda task: (waves[task.key], key_order(task.key)))


def merge_grants(situation: Situation, task: Task) -> list[Grant]:
    """Return the grants under which the task's pull request could be merged."""
    is_wanted = task.merge_request or situation.settings.merge.when != "never"
    grants = (grant for grant in situation.grants if is_wanted and grant.merges(task, situation.settings))
    return [grant for grant in grants if task.merge_request or grant.holder != "merge"]


def may_ask_for_merge(situation: Situation, task: Task) -> bool:
    """Say whether the board and comments may ask for a task's merge, which they cannot allow themselves."""
    return any(grant.holder != "merge" and grant.merges(task, situation.settings) for grant in situation.grants)


def standing(situation: Situation) -> tuple[list[Task], dict[str, Wait]]:
    """Return the tasks that a train may take, and why each other waits that someone wants merged."""
    ready: dict[str, Task] = {}
    waits: dict[str, Wait] = {}
    for task in in_order(situation):
        if (known := clearance_of(task)) and known.enqueued:
            waits[task.key] = Wait("it is in the merge queue", until=situation.now)
        elif task.is_issue and not merge_grants(situation, task):
            if task.merge_request:
                obstacle = obstacle_to(task, situation.settings)
                waits[task.key] = Wait(f"when last tried, {obstacle.reason}" if obstacle else _NO_CONSENT)
        elif wait := own_wait(situation, task) or _order_wait(situation, task, ready):
            waits[task.key] = wait
        else:
            ready[task.key] = task
    return list(ready.values()), waits


def own_wait(situation: Situation, task: Task) -> Wait | None:
    """Return what keeps one task from landing, whatever the others do."""
    if wait := project_wait(situation, task) or outage_wait(situation, task):
        return wait
    if not task.is_issue:
        return granted if isinstance(granted := grant_for(situation, task, situation.grants, None), Wait) else None
    if not (grants := merge_grants(situation, task)):
        return Wait("no grant allows its merge")
    if stop := situation.project.merging.stop:
        return Wait(f"merging has stopped, because {stop.reason}; `subsched merge --resume` goes on")
    if obstacle := obstacle_to(task, situation.settings):
        holds_up = obstacle.wants_approval and any(task.key in needs for needs in situation.plan.needs.values())
        return Wait(obstacle.reason, until=situation.now if obstacle.is_passing or holds_up else None)
    if task.merge_request:
        return None
    if not clearance_of(task) and approval_needed(task, situation.settings):
        return Wait("its reviews are read at the next poll", brief=True)
    if (opening := situation.next_opening) and all(grant.holder != "run" for grant in grants):
        return Wait(f"the window opens at {clock(opening)}; `subsched merge {task.key}` merges it now", until=opening)
    return None


def _order_wait(situation: Situation, task: Task, ready: Mapping[str, Task]) -> Wait | None:
    parents = parents_of(situation.plan.needs.get(task.key, ()), situation.tasks)
    if first := [parent.name for key, parent in parents.items() if key not in ready]:
        return Wait(f"{', '.join(first)} must be merged first")
    if task.stack and signature(parents) != task.stack:
        return Wait("a pull request beneath it has changed, so it is rebased first", brief=True)
    return None


def next_train(situation: Situation) -> Train | None:
    """Return the train that is due, whether or not it has a slot yet."""
    ready, size = standing(situation)[0], situation.settings.merge.batch
    if keys := tuple(task.key for task in ready if not task.is_issue)[:size]:
        return Train(keys[0], keys)
    if _is_queue_busy(situation):
        return None
    if keys := tuple(task.key for task in ready)[:size]:
        return Train(keys[0], keys)
    for task in filter(None, map(situation.tasks.get, situation.project.merging.unconfirmed)):
        is_allowed = any(grant.merges(task, situation.settings) for grant in situation.grants)
        if task.complete and is_allowed and not (project_wait(situation, task) or outage_wait(situation, task)):
            return Train(task.key, ())
    return None


def open_heads(situation: Situation) -> dict[str, str]:
    """Return the heads that a trial takes, by task."""
    return {task.key: task.pr.head for task in in_order(situation)[:MAX_TRIED] if task.pr}


def next_trial(situation: Situation) -> Train | None:
    """Return the trial of the open pull requests, if they have not been gated together as they are."""
    heads, settings = open_heads(situation), situation.settings
    if len(heads) < 2 or situation.project.merging.together.covers(heads) or _is_queue_busy(situation):
        return None
    tasks = [situation.tasks[key] for key in heads]
    selections = [
        grant.selecting(settings) for grant in situation.grants if grant.consents.native and grant.holder != "merge"
    ]
    if project_wait(situation, tasks[0]) or outage_wait(situation, tasks[0]):
        return None
    if not any(selects(selection, task) for selection in selections for task in tasks):
        return None
    return Train(tasks[0].key, tuple(heads), is_trial=True)


def departure_wait(situation: Situation) -> Wait | None:
    """Return why a train that is due cannot start now."""
    merging = situation.project.merging
    if situation.aboard:
        return Wait("waits for the next train", brief=True)
    if merging.not_before and situation.now < merging.not_before:
        reason = f"the last train broke off ({merging.why_broken}); tries again at {clock(merging.not_before)}"
        return Wait(reason, until=merging.not_before, brief=merging.breaks <= BRIEF_BREAKS)
    return NO_ROOM if situation.running >= situation.settings.execution.concurrency else None


def train_waits(situation: Situation) -> dict[str, Wait]:
    """Return how things stand with each task that someone wants merged, for showing."""
    ready, waits = standing(situation)
    wait = departure_wait(situation) or Wait("goes with the next train", brief=True)
    in_queue = Wait("waits until the merge queue has taken those ahead of it", until=situation.now)
    is_queue_busy = bool(ready) and _is_queue_busy(situation)
    waits |= {task.key: in_queue if task.is_issue and is_queue_busy else wait for task in ready}
    if not situation.project.merging.is_trial:
        aboard = Wait("the train is gating and merging it", brief=True)
        waits |= {key: aboard for key in situation.aboard if key in waits}
    shown = {key: _shown(situation.tasks[key], wait) for key, wait in waits.items()}
    for lead in (task for key in situation.aboard if (task := situation.tasks.get(key)) and task.claim):
        if lead.pr and not lead.complete:  # that of a trial, which a claim would leave without a reason
            shown.setdefault(lead.key, Wait(f"waits for the merge of {lead.pr.url}", code="READY_FOR_REVIEW"))
    return shown


def _shown(task: Task, wait: Wait) -> Wait:
    if not task.pr:
        return wait._replace(status=Status.PR_READY)
    return wait._replace(reason=f"waits for the merge of {task.pr.url}: {wait.reason}", code="READY_FOR_REVIEW")


def is_train_due(situation: Situation, *, is_at_rest: bool) -> bool:
    """Say whether a train runs or soon will, so that a `run` stays for it. A trial waits until all else is at rest."""
    wait = departure_wait(situation)
    if "dispatch" in situation.project.stopped_sensors or (wait and not wait.brief):
        return False
    return bool(situation.aboard or next_train(situation) or (is_at_rest and next_trial(situation)))


def _is_queue_busy(situation: Situation) -> bool:
    """While the forge's queue has some, the base is about to move, and a gate on it would say nothing."""
    known = (clearance_of(task) for task in situation.tasks.values() if task.pr and task.pr.state == "open")
    return any(each and each.enqueued for each in known)
