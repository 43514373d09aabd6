"""One train: boards the changes, gates them together, lands the innocent, and sends the culprits back."""

from collections.abc import Sequence
from functools import partial

from subsched_dagster.lifecycle import merging, working
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.merging_state import Stop
from subsched_dagster.stages.context import Check, Verbatim
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.stages.train import boarding, landing
from subsched_dagster.stages.train.bisecting import Culprit, RedBase, allowance, sort_out
from subsched_dagster.stages.train.blaming import Blame, blame
from subsched_dagster.stages.train.combining import Car, Combiner
from subsched_dagster.stages.train.gating import Gates
from subsched_dagster.stages.train.journey import Journey
from subsched_dagster.store.stopping import stop_merging

COMBINED_GATE = "combined_gate"


def land(journey: Journey) -> str:
    """Run a train to its end, and say what it has done."""
    base, suspects = journey.context.destination.fetch_base(), _landed_unconfirmed(journey)
    cars = boarding.board(journey, base)
    if not (way := boarding.way_of(journey, cars, base)):
        return "the repository does not allow merge.method"
    combiner = Combiner(journey.project, base, way)
    couple = partial(combiner.couple, parents=boarding.parents_by_key(journey))
    if not (cars := couple(cars)) and not suspects:
        return _summary(journey, [])
    gates = Gates(journey.context, combiner, journey.state.green)
    with gates.cleaning_up():
        try:
            if not check_together(journey, gates, combiner, cars) and suspects and not gates.passes([]):
                raise RedBase
            innocent, culprits = sort_out(cars, gates.passes, couple)
        except RedBase:
            return _red_base(journey, gates, combiner, cars, suspects)
        finally:
            journey.gates = gates.count
        journey.note(green=gates.mark(combiner.tips(innocent)[-1]))
        if innocent:
            (landing.merge_each if innocent[0].task.is_issue else landing.fast_forward)(journey, combiner, innocent)
        elif suspects:
            landing.close_issues(journey, suspects)
            journey.note(unconfirmed=())
        # One whose partner has not landed waits for the next train.
        culprits = [each for each in culprits if all(car in journey.landed for car in each.ahead)]
        for culprit, found in zip(culprits, blames(journey, combiner, gates, culprits, len(cars)), strict=True):
            journey.move(culprit.change.task.key, partial(_clashed, journey, culprit.change, found))
    return _summary(journey, culprits)


def _landed_unconfirmed(journey: Journey) -> tuple[str, ...]:
    """Return the tasks that have landed since the base was last seen to be a gated tree, and forget the others."""
    if not journey.context.task.is_issue:
        return ()
    project, keys = journey.project, journey.state.unconfirmed
    pulls = {key: task.pr for key in keys if (task := project.task(key)).pr}
    merged = tuple(
        key
        for key, pr in pulls.items()
        if pr.state == "merged" or project.forge.host.pull_request(pr).state == "merged"
    )
    if merged != keys:
        journey.note(unconfirmed=merged)
    return merged


def check_together(journey: Journey, gates: Gates, combiner: Combiner, cars: Sequence[Car]) -> bool:
    """Gate all the cars at once, and report that as the run's check."""
    failure, blank = gates.failure_of(cars), secret_blanker(journey.project)
    facts = {
        "changes": ", ".join(car.task.name for car in cars) or "none",
        "base": combiner.base.commit,
        "tree": journey.project.repository.tree(combiner.tips(cars)[-1]),
    }
    failing = {"failure": blank(str(failure)), "gate output": Verbatim(blank(failure.output))} if failure else {}
    journey.checks.append(Check(COMBINED_GATE, not failure, facts | failing))
    return not failure


def blames(
    journey: Journey, combiner: Combiner, gates: Gates, culprits: Sequence[Culprit[Car]], size: int
) -> list[Blame]:
    """Find each culprit's partner, with its share of the gates that the bisection has left over."""
    limit, found = 1 + allowance(size) * len(culprits), []
    for place, culprit in enumerate(culprits):
        spare = (limit - gates.count) // (len(culprits) - place)
        found.append(blame(journey.project, combiner, gates, culprit, spare))
    journey.gates = gates.count
    return found


def _clashed(journey: Journey, car: Car, found: Blame, task: Task) -> Move:
    clash = found.clash
    task = boarding.with_work(task, car)
    return merging.clashed(task, clash.partner, clash.failure, found.output, journey.project.settings)


def _red_base(journey: Journey, gates: Gates, combiner: Combiner, cars: Sequence[Car], suspects: Sequence[str]) -> str:
    failure, blank, base = gates.failure_of([]), secret_blanker(journey.project), combiner.base.name
    assert failure
    reason = f"{base} fails the gate: {blank(str(failure))}"
    if not journey.context.task.is_issue:  # their own gates find the same, and pause the project
        for car in cars:
            journey.move(car.task.key, partial(working.regate, why=f"{base} has moved"))
        return reason
    landing.close_issues(journey, suspects)
    with journey.context.claim.changing() as (ledger, _):
        stop_merging(ledger, journey.project.name, Stop(reason=reason, output=blank(failure.output), keys=suspects))
    return reason


def _summary(journey: Journey, culprits: Sequence[Culprit[Car]]) -> str:
    landed = ", ".join(car.task.name for car in journey.landed) or "nothing"
    back = ", ".join(each.change.task.name for each in culprits)
    return f"landed {landed}" + (f", and sent {back} back" if back else "")
