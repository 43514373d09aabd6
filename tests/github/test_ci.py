"""CI is read as the merge box reads it."""

import pytest

from tests.colleague.conftest import BRANCH, OPEN, open_one
from tests.review.scripts import last_prompt, settle, stages
from tests.rig.scripts import later


@pytest.fixture
def ci(hub, github):
    """Returns the state of CI, so many hours after the push, or "repaired"."""
    hub.configure(execution={"ci_monitoring": True})
    open_one(hub, github)
    hub.poll()

    def state(hours=1):
        with later(hours):
            assert settle(hub) == OPEN
        return "repaired" if "revision" in stages(hub) else hub.project.task("1").followup.ci

    return state


def test_each_conclusion(ci, github):
    github.check(BRANCH, "tests", "success")
    for conclusion, state in {
        None: "pending",
        "neutral": "passed",
        "action_required": "needs action: DCO; 1 passed",
        "skipped": "passed",
        "cancelled": "no result from DCO (cancelled); 1 passed",
        "stale": "no result from DCO (stale); 1 passed",
        "timed_out": "repaired",
    }.items():
        github.check(BRANCH, "DCO", conclusion)
        assert ci() == state


def test_what_waits_for_a_person_or_never_ends_is_named(ci, github):
    github.check(BRANCH, "deploy", None, status="waiting")
    github.start_suite(BRANCH, workflow="Docs", outcome=("completed", "action_required"))
    assert ci() == "needs action: deploy, Docs"
    github.commit_status(BRANCH, "slow", "pending")
    assert ci() == "pending; needs action: deploy, Docs"
    assert ci(4) == "needs action: deploy, Docs; no result from slow (not finished after 3 h)"


def test_a_required_check_that_never_reports_is_no_pass(ci, github):
    github.required_checks.append("build [linux]")
    github.add_rule("main", "required_status_checks", required_status_checks=[{"context": "lint"}])
    github.check(BRANCH, "build [linux]", "success")
    assert ci(0) == "pending"
    assert ci() == "no result from lint (required, and never reported); 1 passed"


def test_a_workflow_with_jobs_to_come_is_pending_and_one_that_cannot_start_is_repaired(ci, github):
    github.check(BRANCH, "build", "success", suite=github.start_suite(BRANCH, outcome=("in_progress", None)))
    assert ci() == "pending"
    github.start_suite(BRANCH, outcome=("completed", "startup_failure"))
    assert ci() == "repaired"


@pytest.mark.parametrize(
    ("second", "state"),
    [
        ({}, "passed"),
        ({"event": "push"}, "repaired"),
        ({"workflow": "Other"}, "repaired"),
        ({"app": "circle"}, "repaired"),
    ],
)
def test_only_a_run_of_the_same_workflow_for_the_same_event_replaces_a_failure(ci, github, second, state):
    github.check(BRANCH, "tests", "failure", suite=github.start_suite(BRANCH))
    github.check(BRANCH, "tests", "success", suite=github.start_suite(BRANCH, **second))
    assert ci() == state


@pytest.mark.parametrize(
    ("unreadable", "state"),
    [
        ({"checks"}, "the token cannot read check runs; 2 passed"),
        ({"checks", "actions"}, "the token cannot read check runs; 1 passed"),
        ({"statuses"}, "the token cannot read commit statuses; 1 passed"),
        ({"checks", "actions", "statuses"}, "the token cannot read check runs, commit statuses"),
        ({"actions"}, "passed"),
    ],
)
def test_a_token_reads_what_it_may_and_names_the_rest(ci, github, unreadable, state):
    github.unreadable |= unreadable
    github.check(BRANCH, "tests", "success")
    github.commit_status(BRANCH, "lint", "success")
    assert ci(0) == state


def test_a_fine_grained_token_has_a_failed_job_repaired_with_its_log(ci, hub, github):
    github.unreadable.add("checks")
    github.check(BRANCH, "tests", "success")
    assert ci().endswith("1 passed")
    github.check(BRANCH, "tests", log="boom")
    assert ci(2) == "repaired"
    assert "boom" in last_prompt(hub)
