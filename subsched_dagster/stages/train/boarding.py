"""Makes up a train: fetches each change, looks at it afresh, and sends back what does not fit on the base."""

from functools import partial

from subsched_dagster.forges.base import Base, Rejected
from subsched_dagster.forges.merging import Way
from subsched_dagster.lifecycle import following, moves, working
from subsched_dagster.lifecycle.stacks import parents_of
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.stages.train.combining import Car
from subsched_dagster.stages.train.journey import Journey
from subsched_dagster.workspace import history


def car_of(project: Project, task: Task) -> Car | None:
    """Return the task's change as a car. None if its commit cannot be had."""
    head = task.pr.head if task.pr else task.commits.verified
    if head and task.pr and not project.repository.git.resolve(head):
        project.forge.host.fetch_commit(task, head)
    return Car(task, head) if head and project.repository.git.resolve(head) else None


def parents_by_key(journey: Journey) -> dict[str, list[str]]:
    situation = journey.now()
    return {key: list(parents_of(situation.plan.needs.get(key, ()), situation.tasks)) for key in journey.train.keys}


def board(journey: Journey, base: Base) -> list[Car]:
    """Return the cars that may go, in order."""
    cars = []
    for task in map(journey.project.task, journey.train.keys):
        car = Car(task, task.pr.head if task.pr else task.commits.verified or "")
        if task.is_issue and not journey.last_look(car):
            continue
        if not car_of(journey.project, task):
            journey.change_clearance(task.key, refusal="its head cannot be fetched")
        elif _fits(journey, car, base):
            cars.append(car)
    return cars


def way_of(journey: Journey, cars: list[Car], base: Base) -> Way | None:
    """Return how these cars land. None if the repository does not allow the method of the settings."""
    if not (cars and (pr := cars[0].task.pr)):
        return "rebase"
    try:
        return journey.project.forge.merger.way(pr, base.name, journey.project.settings.merge.method)
    except Rejected as error:
        for car in cars:
            journey.change_clearance(car.task.key, refusal=str(error))
        return None


def _fits(journey: Journey, car: Car, base: Base) -> bool:
    """Say whether a change can go on the base, and move its task if not."""
    repository, task = journey.project.repository, car.task
    if task.stack:  # it is judged on top of its parents
        return True
    if not task.is_issue and repository.descends(base.commit, car.head):  # a kill came between the move and its record
        deliver(journey, car, base)
        return False
    # A merge would bring back what a person has dropped from the base.
    is_dropped = task.commits.base is not None and not repository.descends(base.commit, task.commits.base)
    if not is_dropped and not _conflicts(journey, car, base):
        return True
    send_to_rebase(journey, car, base, f"{base.name} has moved" if is_dropped else f"it conflicts with {base.name}")
    return False


def _conflicts(journey: Journey, car: Car, base: Base) -> bool:
    repository = journey.project.repository
    try:
        if car.task.is_issue:
            history.merged_tree(repository, base.commit, car.head)
        else:
            history.rebase(repository, car.head, base.commit, None, car.task.commits.base)
    except history.Conflict:
        return True
    return False


def send_to_rebase(journey: Journey, car: Car, base: Base, why: str) -> None:
    """Have a change rebased and gated again. A pull request goes there once for each head and base."""
    task, mark = car.task, f"{car.head} {base.commit}"
    if not task.is_issue:
        journey.move(task.key, partial(working.regate, why=why))
    elif task.followup.unmergeable == mark:
        journey.change_clearance(task.key, refusal=why)
    else:
        journey.move(
            task.key, lambda task: following.rebase_again(with_work(task, car).following(unmergeable=mark), why)
        )


def with_work(task: Task, car: Car) -> Task:
    """An adopted pull request has no work here but its branch."""
    return task if task.commits.head else task.at(head=car.head, pushed=car.head, theirs=car.head)


def deliver(journey: Journey, car: Car, base: Base) -> None:
    """Complete a manifest task whose work is on the integration branch, whatever has happened to it meanwhile."""
    with journey.context.claim.changing() as (ledger, _):
        move = moves.complete(ledger.task(car.task.project, car.task.key), f"delivered to {base.name}")
        ledger.queue_added(ledger.apply(move, led=car.task.key == journey.train.lead))
    journey.landed.append(car)
