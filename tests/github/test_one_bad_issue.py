"""Trouble with one issue holds that issue and no other."""

import pytest

from subsched_dagster.errors import FORGE
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.loops.polling import poll_forge
from tests.review.scripts import settle
from tests.rig.scripts import ask, later
from tests.rig.site import WRITE_A_FILE

SAML = {"message": "Resource protected by organization SAML enforcement."}


def test_a_deleted_issue_that_needed_a_human_stops_nothing(hub, github):
    hub.agent(f"if [ $SUBSCHED_TASK = 1 ]; then {ask()}; else {WRITE_A_FILE}; fi")
    github.add_issue("Asks")
    hub.allow()
    hub.drain()
    github.set_labels(1, [])
    hub.poll()
    github.delete_issue(1)
    github.add_issue("Goes on")
    assert settle(hub) == {"1": "CANCELLED", "2": "READY_FOR_REVIEW"}
    hub.cli("run", "--dry-run")
    assert len(github.comments(2)) == 1


@pytest.mark.parametrize(
    ("status", "reason"), [(403, "authorize the token"), (422, "cannot read"), (451, "cannot read")]
)
def test_a_blocker_that_the_token_may_not_read_holds_its_dependent_until_it_may(hub, github, status, reason):
    github.add_foreign_issue("other/lib", 7, "closed")
    github.fail(status, times=None, match="/repos/other/lib", body=SAML)
    github.add_issue("Depends", body="Blocked by other/lib#7")
    github.add_issue("Goes on")
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN", "2": "READY_FOR_REVIEW"}
    assert reason in hub.reason(1)
    github.heal()
    assert settle(hub)["1"] == "READY_FOR_REVIEW"


@pytest.mark.parametrize("status", [403, 404, 500])
def test_an_issue_whose_blockers_cannot_be_listed_waits_alone(hub, github, status):
    github.add_issue("Goes on")
    github.add_issue("Depends", blocked_by=[1])
    github.fail(status, times=None, match="/issues/2/dependencies")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW", "2": "BLOCKED"}
    assert f"its blockers cannot be read: GitHub answered {status}" in hub.reason(2)
    github.heal()
    assert settle(hub)["2"] == "WAITING_DEPENDENCY"


def test_a_pull_request_that_cannot_be_read_says_so_and_the_others_are_followed(hub, github):
    for title in ("Broken", "Merged"):
        github.add_issue(title)
    hub.allow()
    hub.drain()
    github.merge(4)
    github.fail(502, times=None, match="/pulls/3")
    assert "#1: cannot follow its pull request" in poll_forge(hub.project, "pulls", follow_pull_requests)
    assert settle(hub) == {"1": "READY_FOR_REVIEW", "2": "COMPLETE"}
    assert "502" in hub.reason(1)
    assert len(hub.events("trouble")) == 1
    github.heal()
    hub.poll()
    assert "502" not in hub.reason(1)


def test_a_locked_issue_and_pull_request_stop_no_work_and_no_other_comment(hub, github):
    for title in ("Locked", "Open"):
        github.add_issue(title)
    locked = {"message": "Unable to create comment because issue is locked."}
    for number in (1, 3):
        github.fail(403, times=None, match=f"POST /repos/acme/app/issues/{number}/comments", body=locked)
    hub.allow()
    hub.drain()
    github.review(3, body="More")
    assert set(settle(hub).values()) == {"READY_FOR_REVIEW"}
    assert len(github.comments(2)) == 1


@pytest.mark.parametrize("status", [403, 500])
def test_an_issue_that_keeps_failing_backs_off_alone(hub, github, status):
    github.add_issue("Broken")
    hub.allow("--issues", 1)
    github.fail(status, times=None, match="GET /repos/acme/app/issues/1")
    for hours in range(4):
        with later(hours):
            hub.poll()
            hub.step()
    with later(3):
        assert hub.project.situation().project.down(FORGE, hub.project.situation().now) is None
        assert hub.status(1) == "RETRY"
    github.heal()
    with later(4):
        assert settle(hub) == {"1": "READY_FOR_REVIEW"}
