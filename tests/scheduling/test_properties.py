"""Seeded properties of the plan, and the agreement of the simulation with the dispatcher."""

import itertools
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from subsched_dagster.graph.paths import overlap
from subsched_dagster.graph.plan import make_plan
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.task import Commits
from subsched_dagster.scheduling.backlog import nodes_of
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.simulation import simulate
from tests.scheduling.situations import NOW, issue, situation

PATHS = st.dictionaries(
    st.sampled_from(["a", "b", "c", "src/", "src/x.py", "src/*.py"]), st.sampled_from([0.5, 1.0]), max_size=2
)
GATES = st.sampled_from(["strict", "adaptive", "eager"])
seeded = settings(max_examples=120, derandomize=True, deadline=None)


@st.composite
def backlogs(draw, cycles=False):
    count, tasks = draw(st.integers(1, 9)), []
    for number in range(1, count + 1):
        blockers = draw(st.sets(st.integers(1, count), max_size=2))
        reads = draw(PATHS)
        spec = {"reads": reads, "writes": draw(PATHS), "in_base": tuple(path for path in reads if path == "a")}
        spec |= {"estimate_ms": draw(st.sampled_from([2, 4, 6, 20])), "priority": draw(st.integers(0, 1))}
        tasks.append(issue(number, *sorted(each for each in blockers if cycles or each < number), spec=spec))
    return tasks


def planned(tasks):
    state = situation(*tasks)
    return make_plan(nodes_of(state.tasks, state.tasks, state.settings))


@seeded
@given(backlogs(cycles=True), st.integers(1, 4), GATES)
def test_no_task_starts_before_its_dependencies_or_beside_a_writer_of_its_files(tasks, slots, gate):
    plan = planned(tasks)
    times = {slot.key: slot for slot in simulate(plan, slots, gate)}
    assert times.keys() == {task.key for task in tasks} - plan.held.keys()
    scheduled = [task for task in tasks if task.key in times]
    for task in scheduled:
        start = times[task.key].start_ms
        assert all(times[before].end_ms <= start for before in task.spec.depends_on)
        assert sum(other.start_ms <= start < other.end_ms for other in times.values()) <= slots
    for edge in plan.edges:
        assert edge.after in plan.held or plan.waves[edge.before] < plan.waves[edge.after]
    for one, other in itertools.combinations(scheduled, 2):
        if any(overlap(a, b) for a in one.spec.writes for b in other.spec.writes):
            first, second = sorted([times[one.key], times[other.key]], key=lambda slot: slot.start_ms)
            assert first.end_ms <= second.start_ms


@seeded
@given(backlogs(cycles=True), st.randoms())
def test_equal_input_gives_an_equal_plan_in_whatever_order_it_was_stored(tasks, random):
    one, other = planned(tasks), planned(random.sample(tasks, len(tasks)))
    assert (one.edges, list(one.waves.items()), one.cycles) == (other.edges, list(other.waves.items()), other.cycles)
    assert simulate(one, 2, "adaptive") == simulate(other, 2, "adaptive")


@seeded
@given(backlogs(), st.integers(1, 4), GATES)
def test_the_simulation_starts_what_the_dispatcher_starts(tasks, slots, gate):
    tasks, starts, plan = {task.key: task for task in tasks}, {}, planned(tasks)
    for ms in itertools.count():
        now = NOW + timedelta(milliseconds=ms)
        for key, task in tasks.items():
            if task.claim and ms == starts[key] + task.spec.estimate_ms:
                tasks[key] = task.but(stage=None, claim=None, finished_at=now)
        if all(task.complete for task in tasks.values()):
            break
        assert ms < 200
        state = situation(*tasks.values(), now=now, execution={"concurrency": slots}, waves={"gate": gate})
        vars(state)["plan"] = plan  # the simulation cannot know what a replan would learn
        for dispatch in decide(state).dispatches:
            starts[dispatch.key] = ms
            begun = {"claim": Claim(expires_at=now), "started_at": now, "commits": Commits(seed="x")}
            tasks[dispatch.key] = tasks[dispatch.key].but(**begun)
    assert starts == {slot.key: slot.start_ms for slot in simulate(plan, slots, gate)}
