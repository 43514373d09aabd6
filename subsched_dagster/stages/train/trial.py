"""A trial: a train that merges nothing, and only finds out whether the open pull requests pass together."""

from functools import partial

from subsched_dagster.scheduling.merging_state import Clash, Together
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.stages.train.bisecting import RedBase, sort_out
from subsched_dagster.stages.train.boarding import car_of, parents_by_key
from subsched_dagster.stages.train.clearing import goes_to_the_base
from subsched_dagster.stages.train.combining import Car, Combiner
from subsched_dagster.stages.train.gating import Gates
from subsched_dagster.stages.train.journey import Journey
from subsched_dagster.stages.train.merging import blames, check_together
from subsched_dagster.text import one_line
from subsched_dagster.workspace import history


def try_together(journey: Journey) -> str:
    project, base = journey.project, journey.context.destination.fetch_base()
    tasks = [project.task(key) for key in journey.train.keys]
    found = (car_of(project, task) for task in tasks if task.pr and goes_to_the_base(project, task, task.pr))
    combiner, cars = Combiner(project, base, "merge"), [car for car in found if car]
    couple = partial(combiner.couple, parents=parents_by_key(journey))
    coupled, gates = couple(cars), Gates(journey.context, combiner, journey.state.green)
    result = Together(
        heads={task.key: task.pr.head for task in tasks if task.pr}, base=f"{base.name} at {base.commit[:8]}"
    )
    clashes = [clash for car in cars if car not in coupled and (clash := _conflict(combiner, car, coupled))]
    with gates.cleaning_up():
        try:
            check_together(journey, gates, combiner, coupled)
            passing, culprits = sort_out(coupled, gates.passes, couple)
            clashes += [each.clash for each in blames(journey, combiner, gates, culprits, len(coupled))]
            result = result.but(passing=tuple(car.task.key for car in passing), clashes=tuple(clashes))
            journey.note(green=gates.mark(combiner.tips(passing)[-1]))
        except RedBase:
            result = result.but(problem=secret_blanker(project)(f"it fails the gate alone: {gates.failure_of([])}"))
    journey.gates = gates.count
    journey.note(together=result)
    return "; ".join(result.lines(result.heads))


def _conflict(combiner: Combiner, car: Car, coupled: list[Car]) -> Clash | None:
    """Find the change with whose text a car conflicts. None if it only stays behind with a parent."""
    names = [combiner.base.name, *(each.task.name for each in coupled)]
    for name, tip in zip(names, combiner.tips(coupled), strict=True):
        try:
            combiner.add(tip, car)
        except history.Conflict as conflict:
            return Clash(key=car.task.key, partner=name, failure=f"both change {one_line(', '.join(conflict.files))}")
    return None
