"""A seeded state machine: any order of results, kills, orders and waiting keeps the rules, and strands nothing."""

from dataclasses import replace
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from subsched_dagster.lifecycle import competing, moves, recovery, steering, working
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.spec import Policy
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.overview import overview
from tests.scheduling.situations import issue, situation

SUCCESS = Outcome(verdict=Verdict.SUCCESS)
SETBACKS = [Outcome(verdict=each) for each in (Verdict.FAILURE, Verdict.TIMEOUT, Verdict.KILLED, Verdict.NEEDS_HUMAN)]
OUTCOMES = st.sampled_from([SUCCESS, *SETBACKS, Outcome(verdict=Verdict.FAILURE, permanent=True)])
AT_REST = {Status.COMPLETE, Status.SKIPPED, Status.FAILED}


@st.composite
def backlogs(draw):
    tasks, count = [], draw(st.integers(2, 6))
    spares = {number for number in range(2, count + 1) if draw(st.booleans())}  # each the fallback of the one before
    for number in range(1, count + 1):
        policy = Policy(
            optional=draw(st.integers(0, 3)) == 0,
            fallback=str(number + 1) if number + 1 in spares else None,
            max_retries=draw(st.integers(0, 1)),
            competitive=draw(st.integers(0, 3)) == 0,
        )
        spec = {"policy": policy, "command": draw(st.sampled_from([None, "true"]))}
        spec["writes"] = dict.fromkeys(draw(st.sets(st.sampled_from("xy"), max_size=1)), 1.0)
        blockers = draw(st.sets(st.integers(1, number - 1), max_size=2)) if number > 1 else ()
        tasks.append(issue(number, *sorted(blockers), spec=spec))
    return tasks


class Backlog(RuleBasedStateMachine):
    @initialize(tasks=backlogs(), slots=st.integers(1, 3), gate=st.sampled_from(["strict", "adaptive", "eager"]))
    def queue(self, tasks, slots, gate):
        self.situation = situation(*tasks, execution={"concurrency": slots}, waves={"gate": gate})
        self.delivered, self.cancelled = set(), set()

    def those(self, condition):
        return [task for task in self.situation.tasks.values() if condition(task)]

    def store(self, task):
        self.situation = self.situation.with_task(task)

    def is_met(self, key):
        task = self.situation.tasks[key]
        primaries = self.those(lambda other: other.spec.policy.fallback == key)
        if primaries and not primaries[0].replaced:
            return self.is_met(primaries[0].key)
        return task.complete or task.skipped or (task.replaced and self.is_met(task.spec.policy.fallback))

    @rule()
    def dispatch(self):
        for dispatch in decide(self.situation).dispatches:
            task, stands_in_for = self.situation.tasks[dispatch.key], set()
            assert not any([task.claim, task.complete, task.cancelled])
            key = task.key
            while primaries := self.those(lambda other, key=key: other.spec.policy.fallback == key):
                assert primaries[0].replaced or key != task.key, "a fallback runs only after its primary has failed"
                stands_in_for.add(key := primaries[0].key)
            assert all(self.is_met(need) for need in task.spec.depends_on if need not in stands_in_for)
            claim = Claim(expires_at=self.situation.now, run_id="run", agent=dispatch.agent, width=dispatch.width)
            self.store(task.but(claim=claim, hold=None, dispatches=task.dispatches + 1, started_at=self.situation.now))

    @precondition(lambda self: self.situation.running)
    @rule(data=st.data(), outcomes=st.tuples(OUTCOMES, OUTCOMES))
    def a_pass_ends(self, data, outcomes):
        self.end(data.draw(st.sampled_from(self.those(lambda task: task.claim))), outcomes)

    def end(self, before, outcomes):
        task, agent, settings, now = (
            before.but(claim=None),
            before.claim.agent,
            self.situation.settings,
            self.situation.now,
        )
        if task.competing:
            candidates = tuple(
                Candidate(
                    slot=slot,
                    agent=agent,
                    outcome=each,
                    finished_at=now,
                    head="c",
                    changed=("x",),
                    state="succeeded" if each is SUCCESS else "failed",
                )
                for slot, each in enumerate(outcomes, 1)
            )
            contest = Contest(strategy="first_success", base_name="main", base="b", candidates=candidates)
            move = competing.decided(task.but(contest=contest), settings, now)
            assert (move.event == "implemented") == (SUCCESS in outcomes)
        elif outcomes[0] is SUCCESS:
            move = working.implemented(task, SUCCESS, "c", settings)
        else:
            move = recovery.call_failed(task.at(seed="b"), outcomes[0], agent, settings, now)
        if move.event == "implemented" and not before.cancelled:
            assert task.key not in self.delivered
            self.delivered.add(task.key)
            move = moves.complete(move.task.but(finished_at=now), "delivered")
        self.store(move.task)

    @precondition(lambda self: self.situation.running)
    @rule()
    def everything_is_killed(self):
        for task in self.those(lambda task: task.claim):
            move = recovery.interrupted(task.but(claim=None), "killed", recovery.MAX_KILLS, self.situation.now)
            self.store(move.task)

    @rule(seconds=st.sampled_from([1, 61]))
    def time_passes(self, seconds):
        self.situation = replace(self.situation, now=self.situation.now + timedelta(seconds=seconds))

    @precondition(lambda self: self.those(lambda task: not task.complete and not task.failed))
    @rule(data=st.data())
    def the_operator_cancels(self, data):
        task = data.draw(st.sampled_from(self.those(lambda task: not task.complete and not task.failed)))
        self.cancelled.add(task.key)
        self.store(steering.cancel(task, "by the operator").task)

    @rule()
    def the_operator_answers(self):
        for task in self.those(lambda task: (task.needs_human or task.cancelled) and not task.claim):
            self.cancelled.discard(task.key)
            move = (
                steering.uncancel(task, self.situation.settings) if task.cancelled else steering.resolve(task, "Go on")
            )
            self.store(move.task)

    @invariant()
    def the_rules_hold(self):
        assert self.situation.running <= self.situation.settings.execution.concurrency
        assert {task.key for task in self.those(lambda task: task.cancelled)} == self.cancelled
        assert {task.key for task in self.those(lambda task: task.complete)} == self.delivered
        assert all(task.counters.retries <= task.spec.policy.max_retries for task in self.situation.tasks.values())
        for view in overview(self.situation):
            assert view.reason or view.moving or view.task.complete

    def teardown(self):
        """From anywhere, an attentive operator and working agents finish the backlog."""
        for _ in range(20 if hasattr(self, "situation") else 0):
            for task in self.those(lambda task: task.claim):
                self.end(task, (SUCCESS, SUCCESS))
            self.the_operator_answers()
            self.time_passes(61)
            if {view.status for view in overview(self.situation)} <= AT_REST:
                return
            self.dispatch()
        assert not hasattr(self, "situation"), [(each.task.key, each.reason) for each in overview(self.situation)]


TestBacklog = Backlog.TestCase
TestBacklog.settings = settings(max_examples=150, stateful_step_count=40, derandomize=True, deadline=None)
