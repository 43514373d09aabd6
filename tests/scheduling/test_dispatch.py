from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from subsched_dagster.lifecycle import moves
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Commits
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.scheduling.overview import overview
from tests.scheduling.situations import GRANT, NOW, issue, situation


def started(situation):
    return [dispatch.key for dispatch in decide(situation).dispatches]


def statuses(situation):
    return {view.task.key: view.status for view in overview(situation)}


def test_interrupted_work_goes_first_then_label_score_then_number():
    tasks = [issue(10), issue(9), issue(11, labels=("Urgent",)), issue(12, commits=Commits(seed="a"))]
    scores = {"priority": {"label_scores": {"urgent": 5}}}
    assert started(situation(*tasks, queue=scores, execution={"concurrency": 4})) == ["12", "11", "9", "10"]


def test_running_tasks_take_slots():
    running = issue(1, claim=Claim(expires_at=NOW, run_id="r"))
    assert started(situation(running, issue(2), issue(3), execution={"concurrency": 2})) == ["2"]


def test_nothing_starts_without_a_grant_that_has_the_consents():
    assert "no grant" in decide(situation(issue(1), grants=())).waits["1"].reason
    assert "--allow-native" in decide(situation(issue(1), grants=[GRANT.but(consents=Consents())])).waits["1"].reason


def test_the_budget_counts_each_task_once_and_only_those_that_use_an_agent():
    shell = issue(4)
    tasks = [issue(1), issue(2), issue(3), shell.but(spec=shell.spec.but(command="true"))]
    limits = {"concurrency": 9, "max_tasks_per_run": 2}
    assert started(situation(*tasks, grants=[GRANT.charged("3", NOW)], execution=limits)) == ["1", "3", "4"]


def test_a_standing_grant_gets_its_budget_back_and_a_run_does_not():
    spent, limits = GRANT.charged("9", NOW - timedelta(days=2)), {"max_tasks_per_run": 1}
    assert started(situation(issue(1), grants=[spent.but(holder="allow")], execution=limits)) == ["1"]
    assert started(situation(issue(1), grants=[spent], execution=limits)) == []


def test_a_failure_holds_only_its_descendants_and_is_named():
    failed = moves.escalate(issue(1), HoldCode.AGENT_FAILED, "no").task
    state = situation(failed, issue(2, 1), issue(3, 2), issue(4))
    assert statuses(state) == {"1": "NEEDS_HUMAN", "2": "BLOCKED", "3": "BLOCKED", "4": "READY"}
    assert decide(state).waits["3"].reason == "blocked by #1, which needs a human"


def test_a_cycle_holds_its_members_and_dependents_and_nothing_else():
    state = situation(issue(1, 2), issue(2, 1), issue(3, 2), issue(4), issue(5, 5))
    assert statuses(state) == {"1": "BLOCKED", "2": "BLOCKED", "3": "BLOCKED", "4": "READY", "5": "BLOCKED"}
    assert "#1 → #2 → #1" in decide(state).waits["3"].reason


def test_a_cycle_through_a_complete_task_holds_nothing():
    assert started(situation(issue(1, 2, stage=None), issue(2, 1))) == ["2"]


def test_d8_a_chain_of_5000_needs_no_recursion():
    state = situation(issue(1), *(issue(number, number - 1) for number in range(2, 5001)), execution={"concurrency": 4})
    assert started(state) == ["1"]
    assert overview(state)[-1].wave == 4999


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sets(st.integers(0, 11), max_size=3), max_size=12), st.integers(1, 4))
def test_every_task_of_an_acyclic_graph_starts_once_and_after_its_dependencies(blockers, slots):
    tasks = {str(n): issue(n, *(before for before in befores if before < n)) for n, befores in enumerate(blockers)}
    while keys := started(situation(*tasks.values(), execution={"concurrency": slots})):
        assert len(keys) <= slots
        assert all(tasks[before].complete for key in keys for before in tasks[key].spec.depends_on)
        tasks |= {key: tasks[key].but(stage=None) for key in keys}
    assert all(task.complete for task in tasks.values())
