"""An error that one task causes is that task's trouble, and every loop goes on to the others."""

import json

import httpx
import pytest

from subsched_dagster.errors import Outage
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.loops.troubles import for_each_task
from subsched_dagster.store.errors import StoreError
from tests.rig.scripts import ask

NO_NUMBER = {"retry-after": "soon"}
"""With a 403, it makes the client's library raise a `ValueError` that nothing expects."""


def trip_client(github, match):
    github.fail(403, times=None, match=match, headers=NO_NUMBER)


def garble_issue(github, number):
    """Send one issue without its title, in the list and by itself, until `heal`."""
    path = f"/repos/{github.repo}/issues"
    issues = httpx.get(github.url + path, headers={"authorization": f"token {github.token}"}, trust_env=False).json()
    (garbled,) = (issue for issue in issues if issue["number"] == number)
    garbled["title"] = None
    github.fail(200, times=None, match=f"GET {path}/{number}", body=json.dumps(garbled))
    github.fail(200, times=None, match=f"GET {path}", body=json.dumps(issues))


def logged_errors(caplog):
    return {record.exc_info[0] for record in caplog.records if record.exc_info}


@pytest.fixture
def two_pulls(hub, github):
    """Issues 1 and 2, with their open pull requests 3 and 4."""
    github.add_issue("Awkward")
    github.add_issue("Plain")
    hub.allow()
    hub.drain()


def test_a_malformed_issue_in_the_list_keeps_no_other_from_being_queued(hub, github):
    github.add_issue("Awkward")
    hub.allow()
    github.add_issue("Plain")
    garble_issue(github, 1)
    hub.poll()
    assert hub.status(2) == "READY"
    assert "cannot read its issue: GitHub's answer is not what was asked for" in hub.reason(1)
    github.heal()
    hub.poll()
    assert hub.reason(1) is None


def test_a_malformed_new_issue_is_left_out_and_recorded_once(hub, github):
    github.add_issue("Awkward")
    github.add_issue("Plain")
    garble_issue(github, 1)
    ran = hub.cli("run", "--dry-run")
    hub.poll()
    assert list(hub.statuses()) == ["2"]
    assert "#1 is left out: it cannot be read" in ran.out + ran.err
    assert len(hub.events("trouble")) == 1
    github.heal()
    hub.poll()
    assert list(hub.statuses()) == ["1", "2"]


def test_a_bug_in_reading_one_issue_lets_the_others_be_synced(hub, github, caplog):
    github.add_issue("Awkward")
    hub.allow()
    github.block(1, by=github.add_issue("Plain"))
    trip_client(github, "/issues/1/dependencies")
    hub.poll()
    assert hub.status(2) == "READY"
    assert "cannot read its issue: ValueError" in hub.reason(1)
    assert logged_errors(caplog) == {ValueError}


def test_a_bug_in_reading_one_tasks_blocker_lets_the_others_blockers_be_read(hub, github, caplog):
    for number in (7, 8):
        github.add_foreign_issue("other/lib", number, "closed")
        github.add_issue("Depends", body=f"Blocked by other/lib#{number}")
    trip_client(github, "/repos/other/lib/issues/7")
    hub.allow()
    assert hub.status(2) == "READY"
    assert "cannot read its blockers: ValueError" in hub.reason(1)
    assert logged_errors(caplog) == {ValueError}


@pytest.mark.usefixtures("two_pulls")
def test_a_bug_in_following_one_pull_request_lets_the_others_be_followed(hub, github, caplog):
    github.merge(4)
    trip_client(github, "/pulls/3")
    hub.poll()
    assert hub.status(2) == "COMPLETE"
    assert "cannot follow its pull request: ValueError" in hub.reason(1)
    assert logged_errors(caplog) == {ValueError}
    github.heal()
    hub.poll()
    assert "cannot" not in hub.reason(1)


@pytest.mark.usefixtures("two_pulls")
def test_a_bug_in_one_status_comment_lets_the_others_be_written(hub, github, caplog):
    trip_client(github, "POST /repos/acme/app/issues/1/comments")
    hub.poll()
    assert len(github.comments(2)) == 1
    assert "cannot write its status comment: ValueError" in hub.reason(1)
    assert logged_errors(caplog) == {ValueError}
    github.heal()
    hub.poll()
    assert len(github.comments(1)) == 1


def test_a_comment_whose_time_has_no_zone_lets_other_commands_be_heard(hub, github, caplog):
    hub.configure(github={"status_comments": False})
    hub.agent(ask())
    github.add_issue("Awkward")
    github.add_issue("Plain")
    hub.allow()
    hub.drain()
    writer = {"login": github.issues[1].author}
    comment = {"id": 1, "body": "/subsched resolve Red", "user": writer, "created_at": "2030-01-01T00:00:00"}
    github.fail(200, times=None, match="GET /repos/acme/app/issues/1/comments", body=json.dumps([comment]))
    github.comment(2, "/subsched resolve Blue")
    hub.poll()
    assert hub.status(2) == "READY"
    assert "cannot read its comments: TypeError" in hub.reason(1)
    assert logged_errors(caplog) == {TypeError}


@pytest.mark.usefixtures("two_pulls")
def test_an_outage_of_the_whole_forge_ends_the_tick_and_is_no_tasks_trouble(hub, github):
    github.on("GET /repos/acme/app/pulls/3", lambda: github.fail(502, times=None))
    with pytest.raises(Outage, match="502"):
        follow_pull_requests(hub.project)
    assert hub.events("trouble") == []


def test_a_store_error_ends_the_tick_though_the_store_works_again(site):
    site.allow_tasks("a", "b")
    project, turns = site.project, []

    def read_while_the_store_is_away(task):
        turns.append(task.key)
        away = site.home.store.rename(site.home.store.with_name("away"))
        try:
            project.task(task.key)
        finally:
            away.rename(site.home.store)

    tasks = project.situation().tasks.values()
    with pytest.raises(StoreError):
        for_each_task(project, "read it", tasks, tasks, read_while_the_store_is_away)
    assert turns == ["a"]
