"""Which stages a task goes through, and how often a reviewer may send it back."""

import pytest

from subsched_dagster.lifecycle import following, reviewing
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.itinerary import staged, stages_ahead
from subsched_dagster.lifecycle.outcome import Review
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from tests.scheduling.situations import issue, situation

REJECTION = Review(approves=False, summary="No")


def multi_stage(**stages):
    return situation(workflow={"mode": "multi-stage", "stages": stages}).settings


@pytest.mark.parametrize(
    ("reviewed", "allowed", "back_to"),
    [(reviewing.plan_reviewed, 2, Stage.PLAN), (reviewing.change_reviewed, 3, Stage.REVISION)],
)
def test_the_last_allowed_rejection_needs_a_human(reviewed, allowed, back_to):
    task, holds = issue(1), []
    for _ in range(allowed):
        task = reviewed(task, REJECTION, multi_stage()).task
        holds.append(task.hold_code)
    assert holds == [None] * (allowed - 1) + [HoldCode.REVIEW_LIMIT]
    assert task.stage is back_to


@pytest.mark.parametrize(
    ("switches", "expected"),
    [({}, ["plan", "plan_review"]), ({"plan_review": False}, ["plan"]), ({"planning": False}, [])],
)
def test_a_stage_that_is_off_is_left_out(switches, expected):
    settings = multi_stage(**switches)
    ahead = stages_ahead(staged(issue(1), settings), settings)
    assert list(ahead) == [*expected, "implementation", "verification", "pull_request"]


def test_without_its_review_a_plan_goes_straight_to_implementation():
    assert reviewing.planned(issue(1), "A plan", [], multi_stage(plan_review=False)).task.stage is Stage.IMPLEMENTATION


def test_a_revision_survives_a_close_and_a_reopening():
    pr = PullRequest(number=2, url="u", state="open", head="h")
    task = following.commented(issue(1, stage=Stage.MERGE, pr=pr), {"review 1": "More"}).task
    for state in ("closed", "open"):
        task = following.pull_request_changed(task, pr.but(state=state)).task
    assert task.stage is Stage.REVISION
    assert task.hold is None
    assert "More" in task.feedback
