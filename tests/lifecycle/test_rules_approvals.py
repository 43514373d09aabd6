"""An approval covers one change, and only an approval lifts the wait for one."""

import pytest

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle import following, moves, steering, working
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from tests.scheduling.situations import issue, situation

HUMAN_PLANS = {"workflow": {"mode": "multi-stage", "plan_approval": "human"}}


@pytest.mark.parametrize(("head", "stands"), [("approved", True), ("revised", False)])
def test_an_approval_past_the_guards_ends_with_a_new_commit(head, stands):
    gated = issue(1).at(head="approved", verified="approved", patch="the same lines")
    task = steering.approve(moves.escalate(gated, HoldCode.PROTECTED, "why").task).task
    assert working.implemented(task, Outcome(verdict=Verdict.SUCCESS), head, Settings()).task.waived is stands


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        *((code, True) for code in (HoldCode.PROTECTED, HoldCode.PICK, HoldCode.UNTRUSTED, HoldCode.AGENT_ASKED)),
        (HoldCode.GATE_FAILED, False),
    ],
)
@pytest.mark.parametrize("arrives_late", [False, True])
def test_uncancel_brings_back_a_wait_for_a_person_and_retries_a_failure(code, stays, arrives_late):
    if arrives_late:
        cancelled = steering.cancel(issue(1), "by hand").task
        cancelled = moves.escalate(cancelled, code, "why").task
    else:
        cancelled = steering.cancel(moves.escalate(issue(1), code, "why").task, "by hand").task
    assert cancelled.cancelled
    assert steering.uncancel(cancelled, situation().settings).task.hold == (
        Hold(code=code, reason="why") if stays else None
    )


def test_a_cancellation_of_the_first_release_hides_no_unapproved_plan():
    task = issue(1, plan="A plan", cancellation="cancelled")
    assert steering.uncancel(task, situation(**HUMAN_PLANS).settings).task.hold.code is HoldCode.PLAN_APPROVAL


def test_uncancel_opens_no_pull_request_in_place_of_a_closed_one():
    task = issue(1, stage=Stage.MERGE, pr=PullRequest(number=2, url="u", state="closed", head="h"))
    task = steering.uncancel(steering.cancel(task, "by hand").task, situation().settings).task
    assert task.hold.code is HoldCode.PR_CLOSED


def test_closing_and_reopening_a_pull_request_answers_no_question():
    pr = PullRequest(number=2, url="u", state="open", head="h")
    asking = moves.escalate(issue(1, stage=Stage.REVISION, pr=pr), HoldCode.AGENT_ASKED, "Which?").task
    closed = following.pull_request_changed(asking, pr.but(state="closed")).task
    assert closed.hold.code is HoldCode.PR_CLOSED
    assert following.pull_request_changed(closed, pr).task.hold == asking.hold


def test_an_approved_plan_is_made_again_for_another_text():
    task = issue(1, plan="A plan").approving(plan=True)
    assert steering.respecified(task, task.spec.but(labels=("new",))).task.stage is Stage.IMPLEMENTATION
    assert steering.respecified(task, task.spec.but(body="Something else")).task.stage is Stage.PLAN


def test_turning_plan_review_off_skips_no_human_approval():
    settings = situation(workflow=HUMAN_PLANS["workflow"] | {"stages": {"plan_review": False}}).settings
    assert staged(issue(1, plan="A plan", stage=Stage.PLAN_REVIEW), settings).stage is Stage.PLAN_REVIEW
