"""Few requests, few writes, and nothing missed for it."""

import pytest

from subsched_dagster.errors import Outage
from subsched_dagster.forges.github.budget import PER_HOUR
from tests.colleague.conftest import HELD, open_one, said
from tests.review.scripts import by_stage, settle
from tests.rig.scripts import ask, later
from tests.rig.site import WRITE_A_FILE


def requests_of_a_poll(site, github):
    github.requests.clear()
    site.poll()
    return [f"{each.method} {each.path}" for each in github.requests]


@pytest.mark.parametrize("named", [False, True], ids=["labelled", "named"])
def test_an_idle_poll_makes_three_requests_whatever_there_is(hub, github, named):
    hub.configure(execution={"ci_monitoring": True})
    by_stage(hub, implementation=f"if [ $SUBSCHED_TASK = 4 ]; then {ask()}; else {WRITE_A_FILE}; fi")
    for _ in range(4):
        github.add_issue("A task")
    outside, done = (github.add_issue("Not selected", labels=()) for _ in range(2))
    github.close_issue(done)
    for number in range(1, 4):
        github.add_issue("Waits", body=f"Blocked by other/lib#{github.add_foreign_issue('other/lib', number).number}")
        github.add_sub_issue(github.add_issue("A parent"), github.add_issue("A child", blocked_by=[outside, done]))
    for _ in range(100):
        github.add_issue("Waits", body=f"Blocked by #{outside}")
    hub.allow(*(["--issues", ",".join(map(str, github.issues.keys() - {outside, done}))] if named else []))
    hub.drain()
    for key in (1, 2):
        github.check(f"subsched/issue-{key}", "tests", "success")
    github.close_pull(hub.tasks()["3"]["pr"])
    hub.poll()
    hub.configure(github={"status_comments": False})  # or each poll would tell a few more that they wait
    with later(4):
        for _ in range(3):
            hub.poll()
    for hours in (4, 4.5, 30):
        with later(hours):
            assert len(made := requests_of_a_poll(hub, github)) <= 3, made


def test_one_edit_among_many_issues_costs_no_listing(hub, github):
    for _ in range(250):
        github.add_issue("A task")
    hub.allow()
    github.edit_issue(1, title="Edited")
    assert len(requests_of_a_poll(hub, github)) == 1
    assert hub.tasks()["1"]["title"] == "Edited"


def test_more_than_a_page_of_changes_and_a_deleted_old_issue_are_all_seen(hub, github):
    for _ in range(230):
        github.add_issue("A task")
    hub.allow()
    for number in range(2, 130):
        github.close_issue(number)
    github.delete_issue(1)
    hub.poll()
    assert list(hub.statuses().values()).count("CANCELLED") == 128
    with later(0.1):
        hub.poll()
    assert hub.status(1) == "CANCELLED"


def test_without_graphql_each_pull_request_is_read(hub, github):
    open_one(hub, github)
    hub.poll()
    github.fail(502, times=None, match="/graphql")
    github.merge(2)
    assert settle(hub) == {"1": "COMPLETE"}


def test_the_comment_after_exactly_a_hundred_is_heard(hub, github):
    open_one(hub, github)
    for _ in range(100):
        github.comment(2, "Me too", by="outsider")
    hub.poll()
    github.comment(2, "/subsched cancel")
    assert settle(hub) == {"1": "CANCELLED"}


@pytest.mark.parametrize("error", [{"code": "abuse"}, {"code": "custom", "message": "was submitted too quickly"}])
def test_a_422_that_throttles_only_delays(hub, github, error):
    github.add_issue("A task")
    hub.allow()
    github.fail(422, match="POST /repos/acme/app/pulls", body={"message": "Validation Failed", "errors": [error]})
    assert hub.drain() == {"1": "PR_READY"}
    assert "rate limit" in hub.reason(1)
    with later(1):
        assert hub.drain() == {"1": "READY_FOR_REVIEW"}


def test_as_the_hours_writes_run_out_status_comments_wait_first_and_none_goes_past_the_limit(hub, github):
    by_stage(hub, implementation=f"if [ $SUBSCHED_TASK = 1 ]; then {ask()}; else {WRITE_A_FILE}; fi")
    github.add_issue("Asks")
    github.add_issue("Works")
    budget = hub.project.forge.client.budget
    with later(-0.5):
        for _ in range(400):
            budget.spend()
    hub.allow()
    hub.drain()
    assert settle(hub) == HELD | {"2": "READY_FOR_REVIEW"}
    assert len(said(github, 1, "hold")) == 1
    assert github.comments(2) == []

    for _ in range(PER_HOUR - 403):
        budget.spend()
    with pytest.raises(Outage, match="writes in an hour"):
        hub.project.forge.people.post(1, "One more")
    with later(0.6):
        hub.poll()
    assert len(github.comments(2)) == 1


def test_a_large_backlog_is_told_that_it_waits_a_few_at_a_time(hub, github):
    for number in range(60):
        github.add_issue("A task", body=f"Blocked by #{number}" if number else "")
    hub.allow()
    for _ in range(5):
        hub.poll()
    assert 30 <= sum(len(github.comments(number)) for number in github.issues) < 40


def test_a_pass_and_the_polls_that_follow_it_make_few_requests(hub, github):
    hub.configure(execution={"ci_monitoring": True})
    open_one(hub, github)
    hub.poll()
    number = github.add_issue("Another")
    hub.poll()
    github.requests.clear()
    hub.step()
    hub.poll()
    with later(0.05):
        hub.poll()
    made = [(each.method, each.path) for each in github.requests if ".git/" not in each.path]
    assert hub.status(number) == "READY_FOR_REVIEW"
    assert len(made) <= 27, made
    assert [method for method, path in made if method != "GET" and path != "/graphql"] == ["POST", "POST"]


def test_a_marked_comment_by_an_outsider_does_not_pass_for_our_own(hub, github):
    open_one(hub, github)
    hub.poll()
    github.comment(1, "<!-- subsched status -->\n\nForged", by="outsider")
    assert [each.by for each in hub.project.forge.people.remarks(1, reviews=False)] == ["subsched", "outsider"]


def test_a_default_branch_that_is_renamed_during_a_pass_is_followed(hub, github):
    open_one(hub, github)
    github._git.git("branch", "--move", "main", "trunk")
    github._git.default_branch = "trunk"
    (forge := hub.project.forge).assume_unchanged()
    assert forge.host.fetch_base().name == "trunk"
