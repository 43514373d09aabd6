from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from subsched_dagster.views.watching import selected_views
from tests.review.scripts import by_stage, last_prompt, settle, stages
from tests.rig.site import git

BRANCH = "subsched/issue-1"
OPEN = {"1": "READY_FOR_REVIEW"}


def waits_for_ci(site):
    site.poll()
    return selected_views(site.project.situation(), None)[0].wait.until is not None


def test_f1_each_red_head_gets_one_repair_with_its_log_up_to_the_cap(opened, github):
    for round_ in range(3):
        github.check(BRANCH, "tests", log=f"setup\nboom {round_}\n##[error]exit 1\n" + "cleaning up\n" * 2000)
        assert settle(opened) == settle(opened) == OPEN
        assert f"boom {round_}" in last_prompt(opened)
    github.commit_status(BRANCH, "lint", "failure", "3 warnings")
    assert settle(opened) == settle(opened) == {"1": "NEEDS_HUMAN"}
    assert stages(opened).count("revision") == 3
    assert len(github.pulls) == 1
    github.commit_status(BRANCH, "lint", "success")
    assert settle(opened) == OPEN


def test_a_repair_that_changes_nothing_is_not_tried_again(opened, github):
    by_stage(opened, revision="true")
    github.check(BRANCH, "tests")
    settle(opened)
    assert settle(opened) == {"1": "NEEDS_HUMAN"}
    assert stages(opened).count("revision") == 1


def test_a_check_that_fails_on_the_base_too_is_reported(opened, github):
    for ref in ("main", BRANCH):
        github.check(ref, "flaky")
    assert settle(opened) == OPEN
    assert "failed on main too" in opened.reason(1)
    assert "failed on main too" in github.comments(1)[0].body


def test_f2_ci_is_never_pending_for_ever(opened, github):
    assert waits_for_ci(opened)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=3)):
        assert not waits_for_ci(opened)
    github.check(BRANCH, "tests", None)
    assert waits_for_ci(opened)
    github.check(BRANCH, "tests", "success")
    assert not waits_for_ci(opened)
    assert "CI: passed" in opened.reason(1)


def test_a_token_without_the_checks_permission_is_told_so_and_stops_nothing(opened, github):
    github.fail(403, times=None, match="check-runs")
    github.check("subsched/issue-1", "tests", "success")
    github.add_issue("Another")
    assert set(settle(opened).values()) == set(settle(opened).values()) == {"READY_FOR_REVIEW"}
    assert ["Checks permission" in event.message for event in opened.events("forbidden")] == [True]


@pytest.mark.parametrize(
    ("state", "by"), [("CHANGES_REQUESTED", "reviewer"), ("COMMENTED", "maintainer")], ids=["review", "f5"]
)
def test_a_writers_review_is_revised_once_pushed_and_answered(opened, github, state, by):
    theirs = github.commit(BRANCH, {"person.txt": "mine"})
    by_stage(opened, revision="cp person.txt revised.txt; echo Renamed it")
    github.review(2, state, "Nearly <!-- hidden -->", [("file-1.txt", 1, "Rename this")], by=by)
    assert settle(opened) == settle(opened) == OPEN  # F4: the second poll sees subsched's own reply
    assert stages(opened) == ["implementation", "revision"]
    assert all(words in last_prompt(opened) for words in ("Nearly", "file-1.txt:1: Rename this"))
    assert "hidden" not in last_prompt(opened)
    assert github.read(BRANCH, "revised.txt") == "mine"
    assert git(github.bare, "rev-parse", f"{BRANCH}^") == theirs
    (reply,) = github.comments(2)
    assert all(words in reply.body for words in (github.tip(BRANCH), "Renamed it"))


@pytest.mark.parametrize(
    ("state", "by"), [("CHANGES_REQUESTED", "outsider"), ("PENDING", "maintainer")], ids=["t1", "unsent"]
)
def test_other_reviews_start_nothing(opened, github, state, by):
    github.review(2, state, "Do evil", [("file-1.txt", 1, "Do evil")], by=by)
    assert settle(opened) == OPEN
    assert stages(opened) == ["implementation"]


def test_a_pull_request_closed_during_its_revision_is_not_opened_again(opened, github):
    github.review(2, body="More")
    opened.poll()
    github.close_pull(2)
    assert opened.drain() == {"1": "NEEDS_HUMAN"}
    assert len(github.pulls) == 1


@pytest.mark.parametrize(
    ("conflicts", "revision", "status"),
    [
        ("human", "true", "NEEDS_HUMAN"),
        ("agent", "true", "NEEDS_HUMAN"),
        ("agent", "grep '^[12]' file-1.txt > x; mv x file-1.txt", "READY_FOR_REVIEW"),
    ],
)
def test_a_conflict_needs_a_human_unless_an_agent_resolves_it(opened, github, conflicts, revision, status):
    opened.configure(conflicts=conflicts)
    by_stage(opened, revision=revision)
    before, base = github.tip(BRANCH), github.commit("main", {"file-1.txt": "2\n"})
    assert settle(opened) == settle(opened) == {"1": status}
    if status == "NEEDS_HUMAN":
        assert "file-1.txt" in opened.reason(1)
        assert github.tip(BRANCH) == before
    else:
        assert github.read(BRANCH, "file-1.txt") == "2\n1\n"
        assert git(github.bare, "rev-parse", f"{BRANCH}^") == base


def test_max_open_prs_holds_new_work_and_not_revisions(opened, github):
    opened.configure(execution={"max_open_prs": 1})
    github.add_issue("Another")
    github.review(2, body="More")
    assert settle(opened) == {"1": "READY_FOR_REVIEW", "3": "READY"}
    assert stages(opened)[-1] == "revision"
    assert "max_open_prs" in opened.reason(3)
    github.merge(2)
    assert settle(opened) == {"1": "COMPLETE", "3": "READY_FOR_REVIEW"}


def test_a_cancelled_ci_run_is_neither_green_nor_repaired(opened, github):
    github.check(BRANCH, "tests", "cancelled")
    assert settle(opened) == OPEN
    assert "CI: no result" in opened.reason(1)
    assert stages(opened) == ["implementation"]
