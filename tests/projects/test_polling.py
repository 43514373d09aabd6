"""What polling costs with many repositories and many blockers."""

from threading import Event

from subsched_dagster.loops.polling import poll_forge
from subsched_dagster.loops.syncing import sync_issues
from tests.rig.site import Site, until


def test_open_blockers_are_not_asked_for_at_every_poll(hub, github):
    blocker = github.add_issue("Blocker", labels=())
    for number in range(4):
        github.add_issue(f"Dependent {number}", blocked_by=[blocker])
    hub.allow()
    hub.poll()  # their comments have changed them
    github.requests.clear()
    hub.poll()
    assert not any("blocked_by" in request.path for request in github.requests)
    github.close_issue(blocker)
    hub.poll()
    assert set(hub.statuses().values()) == {"READY"}
    github.reopen_issue(blocker)
    hub.poll()
    assert set(hub.statuses().values()) == {"WAITING_DEPENDENCY"}


def test_every_repository_gets_its_turn(github, tmp_path):
    github.add_issue("An issue")
    sites = [Site(tmp_path, github, name=f"clone{number}") for number in range(5)]
    projects = [site.project for site in sites]
    until(lambda: all([" was read " in poll_forge(project, "issues", sync_issues) for project in projects]))  # noqa: C419
    assert [list(site.statuses()) for site in sites] == [["1"]] * 5


def test_a_slow_poll_outlasts_its_tick_and_is_not_started_twice(hub, github):
    github.add_issue("An issue")
    answered, polls = Event(), []

    def slowly(project):
        polls.append(answered.wait(60))
        sync_issues(project)

    assert ["is being read" in poll_forge(hub.project, "issues", slowly, 0) for _ in range(2)] == [True, True]
    answered.set()
    until(hub.statuses)
    assert poll_forge(hub.project, "issues", slowly) == "GitHub was read just now."
    assert polls == [True]
