"""A seeded state machine: commands, the forge's news, agents' outcomes and kills, in any order, break no promise.

The promises are in `machine/invariants.py` and `machine/model.py`. A failure prints the story of its task.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from inspect import getmembers, isfunction
from itertools import product
from operator import itemgetter
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from subsched_dagster.lifecycle import competing, following, moves, passes, recovery, reviewing, steering, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.stages import STAGES
from tests.lifecycle.machine import invariants, people, polls, runs
from tests.lifecycle.machine.model import UNLIMITED
from tests.lifecycle.machine.work import TROUBLES
from tests.lifecycle.machine.world import Switches, World

SEEDS = st.integers(0, 2**32)
SWITCHES = [field.name for field in fields(Switches)]
ACTS = {
    **people.COMMANDS,
    **people.ISSUE_EVENTS,
    **people.PULL_REQUEST_EVENTS,
    **{f"flip {switch}": partial(people.flip, switch=switch) for switch in SWITCHES},
    "the run is killed": runs.end,
    "the run is cancelled in the UI": partial(runs.end, in_the_ui=True),
    "the grant ends": runs.end_the_grant,
}
REACTIONS = [*people.COMMANDS, "a writer labels", "an outsider labels", "an outsider edits"]
BOTS = ["a comment", "CI is red"]
HABITS = [
    ("cancel", "uncancel"),
    ("the grant ends", "the run is killed"),
    ("cancel", "the run is killed"),
    ("a writer edits", "an outsider edits"),
    ("an outsider labels", "a writer labels"),
    ("flip review", "flip plan_review"),
    ("approve", "the base moves"),
    ("launch in the backlog", "launch a run"),
]
"""Acts that matter most when they come together, in the middle of a pass."""
_NO_SETBACK = ("own outage", "base broken", "patch shifts", "unpushable")
SPELLS = [
    *([each] for each in TROUBLES if each not in (*UNLIMITED, *_NO_SETBACK)),
    ["unpushable", "push refused"],
    ["gate fails", "conflict"],
    ["gate fails", "same commit"],
    ["conflict", "adds tasks"],
    ["base broken", "gate fails"],
    ["quota", "asks"],
    ["quota", "fails"],
    ["own outage", "crashes"],
    ["killed", "cut off"],
    ["fails", "times out"],
    ["protected", "patch shifts"],
    ["change rejected", "same commit"],
    ["plan rejected", "change rejected"],
]
"""Troubles that have a limit, alone and in the company in which they could start each other's count again."""


class Lifecycle(RuleBasedStateMachine):
    """Hypothesis chooses the order of the rules. Seeds choose the many small things, which it would draw slowly."""

    def __init__(self, reached):
        super().__init__()
        self.reached, self.world, self.checked = reached, None, None

    @initialize(seed=SEEDS)
    def queue(self, seed):
        random = Random(seed)
        kind = random.choice(["issue", "issue", "issue", "agent", "shell"])
        switches = Switches(**{name: random.random() < (0.9 if name == "create_pr" else 0.6) for name in SWITCHES})
        self.world = World(kind, switches, seed, self.reached)
        if random.random() < 0.2:
            self.do("a person opens the pull request")

    def check(self):
        invariants.cancellation_is_kept(self.world)
        if self.world.task is not self.checked:
            invariants.every_way_out_works(self.world)
            invariants.a_question_outlasts_a_cancellation(self.world)
        self.checked = self.world.task

    def do(self, act):
        self.world.story.append(act)
        ACTS[act](self.world)
        self.check()

    def work(self):
        """Take the daemon's next small step. Return whether there was one."""
        if not self.world.run and self.world.random.random() < 0.7:
            polls.poll(self.world)
            self.check()
        moved = runs.advance(self.world)
        self.check()
        return moved

    def forecast(self, seed, troubles, odds):
        """Choose the troubles of the time ahead, for a new task if the last is complete."""
        seed = f"{seed} {self.world.random.random()}"  # Hypothesis draws the same seeds often
        if self.world.task.complete:
            self.queue(seed)
        world = self.world
        world.random.seed(seed)
        world.troubles, world.odds = world.random.choice(troubles), odds
        return world

    @rule(act=st.sampled_from(list(ACTS)), polled=st.booleans())
    def something_happens(self, act, polled):
        self.do(act)
        if polled:
            polls.poll(self.world)
            self.check()

    @rule(seed=SEEDS, steps=st.integers(1, 12))
    def the_daemon_works(self, seed, steps):
        self.forecast(seed, [TROUBLES], 0.3)
        for _ in range(steps):
            if not self.work():
                return

    @rule(seed=SEEDS)
    def a_busy_day(self, seed):
        """People act in the middle of passes, and answer what waits for them."""
        world = self.forecast(seed, [TROUBLES, *SPELLS], 0.5)
        random = world.random
        habits = [*random.sample(list(ACTS), 4), *random.choice(HABITS)]
        for _ in range(40):
            if world.task.complete:
                return
            if random.random() < 0.2:
                self.do(random.choice(habits))
            elif self.work():
                continue
            elif world.task.pr and random.random() < 0.7:
                self.do(random.choice(list(people.PULL_REQUEST_EVENTS)))
            elif random.random() < 0.4:
                self.do(random.choice(REACTIONS))
            else:
                people.answer(world, random.choice)

    @rule(seed=SEEDS)
    def a_bad_night(self, seed):
        """The same troubles strike every time, and a bot answers every push, until a limit ends it."""
        self.forecast(seed, SPELLS, 1)
        self.night(self.world.random.choice(BOTS))

    def night(self, bot):
        world, answers = self.world, 2
        for _ in range(200):
            if self.work():
                continue
            self.do(bot)
            polls.poll(world)
            if not self.work():
                if not (answers := answers - 1) or world.task.complete:
                    return
                people.answer(world, itemgetter(0))

    def finish(self, until=None):
        """From anywhere, working agents and an operator who does what `status` says complete the task."""
        world = self.world
        world.troubles = ()
        for _ in range(100):
            if world.task.complete:
                return
            polls.poll(world)
            if runs.advance(world):
                continue
            shown = world.shown()
            if until and until in shown:
                return
            if "waits for the merge" in shown:
                self.do("merged")
            else:
                people.answer(world, itemgetter(0))
        raise AssertionError(f"the task is stranded: {world.shown()}")

    @rule()
    def all_goes_well(self):
        self.finish()

    def teardown(self):
        if self.world:
            note("\n".join(self.world.story))


def tour(reached):
    """Meet each spell, event and habit at least once, so that the coverage does not hang on Hypothesis's draws."""

    @contextmanager
    def machine(kind, switches, seed):
        each = Lifecycle(reached)
        each.world = World(kind, switches, seed, reached)
        try:
            yield each
            each.finish()
        except AssertionError as error:
            error.add_note("\n".join(each.world.story))
            raise

    everything = Switches(**dict.fromkeys(SWITCHES, True))
    both = [everything, replace(everything, plans=False, review=False)]
    for seed, (spell, kind, switches) in enumerate(product(SPELLS, ["issue", "agent", "shell"], both)):
        with machine(kind, switches, seed) as each:
            each.world.troubles, each.world.odds = spell, 1
            each.night(BOTS[seed % 2])
    for seed, (event, is_adopted, switches) in enumerate(product(people.PULL_REQUEST_EVENTS, [True, False], both)):
        with machine("issue", switches, seed) as each:
            if is_adopted:
                each.do("a person opens the pull request")
            each.finish(until="waits for the merge")
            each.do(event)
    for seed, switches in enumerate(both):
        with machine("issue", switches, seed) as each:
            each.finish(until="waits for the merge")
            each.do("a comment")
            each.world.troubles, each.world.odds = ["corrected"], 1
            each.night("a comment")
            each.finish()
            people.ask_for_another_round(each.world)
    for seed, (acts, steps) in enumerate(product(HABITS, range(26))):
        with machine("issue", everything, seed) as each:
            each.world.troubles, each.world.odds = ["protected", "patch shifts"], 1
            for _ in range(steps):
                if not each.work():
                    people.answer(each.world, itemgetter(0))
            for act in acts:
                each.do(act)
                polls.poll(each.world)
            while each.work():
                pass


@pytest.fixture(scope="module")
def reached():
    """Run the machine, and count the transitions, holds and arrows that it meets."""
    reached = Counter()
    seeded = settings(
        max_examples=70,
        stateful_step_count=20,
        derandomize=True,
        phases=[Phase.generate],  # seeds do not shrink
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    tour(reached)
    run_state_machine_as_test(lambda: Lifecycle(reached), settings=seeded)
    return +reached


def test_the_machine_keeps_every_promise_and_takes_every_arrow(reached):
    arrows = {(stage, target) for stage, row in STAGES.items() for target in row.leads_to}
    assert arrows - reached.keys() == set()


def test_the_machine_meets_every_hold(reached):
    assert set(HoldCode) - reached.keys() == set()


def test_the_machine_makes_every_transition(reached):
    transitions = {
        name
        for module in (competing, following, moves, passes, recovery, reviewing, steering, working)
        for name, function in getmembers(module, isfunction)
        if function.__annotations__.get("return") is moves.Move and not name.startswith("_")
    }
    only_called_by_other_transitions = {"advance", "await_plan_approval", "rebase_again", "won"}
    assert transitions - reached.keys() == only_called_by_other_transitions
