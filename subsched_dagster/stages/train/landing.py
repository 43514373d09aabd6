"""Lands the changes that have passed together: through the forge, or by moving the integration branch."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from subsched_dagster.forges.base import Base, BranchMoved, Rejected
from subsched_dagster.forges.merging import Behind, NotYet
from subsched_dagster.lifecycle import following
from subsched_dagster.lifecycle.merging import clearance_of
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.scheduling.merging_state import Landing
from subsched_dagster.stages.train.boarding import deliver, send_to_rebase
from subsched_dagster.stages.train.combining import Car, Combiner
from subsched_dagster.stages.train.journey import Journey
from subsched_dagster.workspace.repository import task_ref

PATIENCE_SECONDS = 120
"""How long the forge may take to work out that it can merge."""
MAX_WATCHED = 10


def fast_forward(journey: Journey, combiner: Combiner, cars: Sequence[Car]) -> None:
    """Move the integration branch past all the cars at once."""
    project, base, tips = journey.project, combiner.base, combiner.tips(cars)
    if not all(map(journey.may_land, cars)) or journey.context.claim.must_stop():
        return
    # First, so that after a kill each task can tell that its work is on the branch.
    with journey.context.claim.changing() as (ledger, _):
        for car, before, after in zip(cars, tips, tips[1:], strict=False):
            last = ledger.save(ledger.task(project.name, car.task.key).at(base=before, head=after, verified=after))
    for car, after in zip(cars, tips[1:], strict=True):
        project.repository.keep(task_ref(car.task.key, "head"), after)
    try:
        journey.context.destination.push(last, base)
    except BranchMoved:
        return
    for car in cars:
        deliver(journey, car, base)


def merge_each(journey: Journey, combiner: Combiner, cars: Sequence[Car]) -> None:
    """Merge the cars in order, until one may no longer go. Then confirm that the base has the gated tree."""
    project, tips, earlier = journey.project, combiner.tips(cars), journey.state.unconfirmed
    journey.note(unconfirmed=(*earlier, *(car.task.key for car in cars)))
    for car, tip in zip(cars, tips, strict=False):
        if not _merge(journey, combiner, car, combiner.base.commit if combiner.way == "queue" else tip):
            break
    if not journey.landed:
        return
    after, keys = project.forge.host.fetch_base().commit, tuple(car.task.key for car in journey.landed)
    has_ci = any(known.has_ci for key in keys if (known := clearance_of(project.task(key))))
    landing = Landing(keys=keys, before=combiner.base.commit, after=after, at=datetime.now(UTC), has_ci=has_ci)
    journey.note(watched=(*journey.state.watched, landing)[-MAX_WATCHED:])
    if project.repository.tree(after) != project.repository.tree(tips[-1]):
        journey.context.journal.say(f"{combiner.base.name} is not the tree that was gated, so it is gated again")
        return
    close_issues(journey, (*earlier, *keys))
    journey.note(unconfirmed=())


def _merge(journey: Journey, combiner: Combiner, car: Car, expected: str) -> bool:
    """Merge or enqueue one car, if the base still has the files of `expected`. Return whether that is done."""
    project, key, deadline = journey.project, car.task.key, time.monotonic() + PATIENCE_SECONDS
    while (pr := journey.last_look(car)) and not journey.context.claim.must_stop():
        base = project.forge.host.fetch_base()
        if combiner.way != "queue" and project.repository.tree(base.commit) != project.repository.tree(expected):
            journey.context.journal.say(f"Someone else has pushed to {base.name}")
            return False
        try:
            if pr.base != base.name:  # its parents have just landed
                project.forge.merger.aim(pr, base.name)
                raise NotYet(f"it is still aimed at {pr.base}")
            project.forge.merger.merge(pr, combiner.way)
        except NotYet as error:
            if time.monotonic() > deadline:
                raise
            journey.context.journal.write(f"{car.task.name}: {error}\n".encode())
            time.sleep(0.5)
        except Behind as error:
            send_to_rebase(journey, car, base, str(error))
            return False
        except BranchMoved:
            journey.change_clearance(key, obstacle="it has just changed", is_passing=True)
            return False
        except Rejected as error:
            journey.change_clearance(key, refusal=str(error))
            return False
        else:
            return _record(journey, car, pr, base, is_enqueued=combiner.way == "queue")
    return False


def _record(journey: Journey, car: Car, pr: PullRequest, base: Base, *, is_enqueued: bool) -> bool:
    project, key = journey.project, car.task.key
    if is_enqueued:
        journey.change_clearance(key, enqueued=True)
        journey.context.journal.say(f"{car.task.name} is in the merge queue of {base.name}")
        return True
    merged = project.forge.host.pull_request(pr).but(state="merged")  # a reply can lag behind the merge
    with journey.context.claim.changing() as (ledger, _):
        if not (task := ledger.task(project.name, key)).complete:
            ledger.apply(following.pull_request_changed(task, merged), led=key == journey.train.lead)
    journey.context.journal.say(f"{car.task.name} is merged, at {car.head[:8]}")
    journey.landed.append(car)
    return True


def close_issues(journey: Journey, keys: Sequence[str]) -> None:
    """Close what the forge has left open, as it does for a stack, and for a base that is not the default branch."""
    if journey.project.settings.forge.completion.close_issue:
        for key in keys:
            journey.project.forge.merger.close_issue(key)
