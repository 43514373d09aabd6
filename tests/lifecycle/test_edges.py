"""Orders of events that few tasks meet, each as a plain example."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle import following, moves, steering
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.spec import Policy, Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from tests.scheduling.situations import NOW, issue


def edited_after_its_plan_was_approved(claim):
    task = issue(1, plan="A plan", claim=claim).approving(plan=True)
    return steering.respecified(task, task.spec.but(body="Something else")).task


def test_an_edit_that_is_first_seen_as_the_pass_starts_needs_a_new_plan():
    task = edited_after_its_plan_was_approved(Claim(expires_at=NOW))
    assert task.stage is Stage.PLAN
    assert not task.approvals.plan
    assert task.claim is None


def test_an_edit_leaves_a_running_pass_its_plan():
    task = edited_after_its_plan_was_approved(Claim(expires_at=NOW, run_id="run"))
    assert task.stage is Stage.IMPLEMENTATION
    assert task.claim


def test_an_adopted_pull_request_that_is_lost_with_its_stack_goes_to_an_agent():
    pr = PullRequest(number=2, url="pull/2", state="open", head="theirs", base="subsched/issue-9")
    adopted = following.pull_request_found(issue(1), pr).task
    assert following.merged_aside(adopted, pr.but(state="merged")).task.stage is Stage.IMPLEMENTATION


def test_an_optional_task_that_fails_as_it_is_cancelled_asks_for_no_human():
    task = steering.cancel(issue(1, spec={"policy": Policy(optional=True)}), "by the operator").task
    move = moves.escalate(task, HoldCode.AGENT_FAILED, "it failed")
    assert move.event == "skipped"
    assert move.task.cancelled


def test_an_entry_that_is_edited_while_cancelled_stays_cancelled_and_then_starts_afresh():
    task = Task(project="app", key="a", spec=Spec(source="manifest", title="A task"))
    task = steering.cancel(moves.escalate(task, HoldCode.AGENT_ASKED, "Which?").task, "by hand").task
    task = steering.respecified(task, task.spec.but(body="This one")).task
    assert task.cancelled
    assert steering.uncancel(task, Settings()).task.hold is None
