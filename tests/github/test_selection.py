import pytest

from tests.rig.github import GitHubDouble
from tests.rig.site import STANDARD, Site


@pytest.fixture
def backlog(github):
    for labels in [("ai-ready",), ("AI-Ready", "api"), (), ("ai-ready", "blocked"), ("ai-ready", "Security-Sensitive")]:
        github.add_issue("A task", body=None, labels=labels)
    github.add_pull("feature", "A pull request", "")


@pytest.mark.usefixtures("backlog")
@pytest.mark.parametrize(
    ("settings", "flags", "queued"),
    [
        ({}, [], "12"),
        ({"exclude_labels": []}, [], "124"),
        ({"mode": "all-open"}, [], "123"),
        ({"mode": "list", "issues": [3, 5]}, [], "3"),
        ({}, ["--label", "API, ai-ready"], "2"),
        ({}, ["--issues", "#3, 1"], "13"),
        ({"mode": "list", "issues": [3]}, ["--issues", "all-open"], "123"),
    ],
)
def test_d9_selection_and_exclusion_ignore_case(hub, settings, flags, queued):
    hub.configure(github=settings)
    hub.cli("run", "--dry-run", *flags)
    assert "".join(hub.tasks()) == queued
    assert hub.drain() == dict.fromkeys(queued, "READY")


@pytest.mark.usefixtures("backlog")
def test_an_excluded_issue_is_reported(hub):
    assert "#5 is left out: it has the label Security-Sensitive" in hub.cli("run", "--dry-run", "--issues", 5).out


@pytest.mark.usefixtures("backlog")
@pytest.mark.parametrize("number", [3, 6, 99])
def test_naming_what_is_no_open_issue_fails_and_queues_nothing(hub, github, number):
    github.close_issue(3)
    assert (
        f"not an open issue of acme/app: #{number}"
        in hub.cli("run", "--dry-run", "--issues", f"1,{number}", code=1).err
    )
    assert hub.tasks() == {}


@pytest.mark.usefixtures("backlog")
def test_d3_only_the_named_issue_starts(hub):
    hub.cli("run", "--dry-run")
    hub.allow("--issues", 2)
    assert hub.drain() == {"1": "READY", "2": "READY_FOR_REVIEW"}


@pytest.mark.parametrize("polled", [True, False], ids=["seen by a poll", "since the last poll"])
@pytest.mark.parametrize(
    "withdraw",
    [
        lambda github: github.close_issue(1),
        lambda github: github.delete_issue(1),
        lambda github: github.set_labels(1, []),
        lambda github: github.set_labels(1, ["ai-ready", "Human-Only"]),
        lambda github: github.block(1, github.add_issue("A blocker", labels=())),
    ],
)
def test_d3_an_issue_withdrawn_while_it_waits_is_not_started(hub, github, withdraw, polled):
    github.add_issue("A task")
    hub.allow()
    withdraw(github)
    if polled:
        hub.poll()
        assert hub.reserve() == []
    hub.drain()
    assert hub.calls(1) == []
    assert hub.reason(1)


def test_a_withdrawn_issue_starts_once_it_is_back(hub, github):
    github.add_issue("A task")
    hub.allow()
    github.close_issue(1)
    hub.poll()
    github.reopen_issue(1)
    hub.poll()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}


def test_d10_what_only_a_dry_run_selected_does_not_start(hub, github):
    github.add_issue("Granted")
    github.add_issue("Only looked at", labels=())
    hub.allow()
    hub.cli("run", "--dry-run", "--issues", "all-open")
    hub.cli("run", "--dry-run", "--manifest", hub.manifest("a"))
    (other := hub.folder / "other.yaml").write_text("github: {mode: all-open}")
    assert "work is granted here" in hub.cli("run", "--dry-run", "--config", other, code=2).err
    assert hub.drain() == {"1": "READY_FOR_REVIEW", "2": "READY", "a": "READY"}
    assert "no grant" in hub.launch(2, *STANDARD).message


def test_d8_a_thousand_issues_take_few_requests_and_an_idle_poll_only_304s(hub, github):
    hub.configure(github={"mode": "all-open"})
    for number in range(1050):
        github.add_issue("A task") if number % 350 else github.add_pull(f"branch-{number}", "A pull request", "")
    hub.allow()
    assert hub.tasks().keys() == {str(number) for number in range(1, 1051) if number not in github.pulls}
    assert len(github.requests) <= 25
    github.requests.clear()
    hub.poll()
    assert {request.status for request in github.requests} == {304}


def test_an_old_issue_that_gains_the_label_is_found_behind_a_full_page(hub, github):
    old = github.add_issue("Old", labels=())
    for _ in range(100):
        github.add_issue("A task")
    hub.allow()
    github.set_labels(old, ["ai-ready"])
    hub.poll()
    assert len(hub.tasks()) == 101


def test_a_checkout_keeps_to_one_repository(hub, github):
    github.add_issue("A task")
    hub.cli("run", "--dry-run")
    assert "holds issues of acme/app" in hub.cli("run", "--dry-run", "--repo", "acme/lib", code=2).err


@pytest.mark.parametrize(("setting", "base"), [(None, "trunk"), ("next", "next")])
def test_work_targets_the_default_branch_or_the_named_one(tmp_path, monkeypatch, setting, base):
    with GitHubDouble(tmp_path / "github", default_branch="trunk") as github, Site(tmp_path, github) as site:
        monkeypatch.setenv("GH_TOKEN", github.token)
        github.commit("next", {"next.txt": "next"})
        github.add_issue("A task")
        site.configure(github={"base_branch": setting})
        site.allow()
        site.drain()
        assert github.pulls[2].base == base
        assert github.read("subsched/issue-1", "next.txt") == setting


def test_d10_a_dry_run_does_not_undo_a_cancel_under_a_live_grant(hub, github):
    github.add_issue("A task")
    hub.allow()
    hub.cli("cancel", 1)
    hub.cli("run", "--dry-run", "--issues", 1)
    assert hub.drain() == {"1": "CANCELLED"}


def test_a_changed_server_is_refused_before_the_token_goes_there(hub, github):
    github.add_issue("A task")
    hub.cli("run", "--dry-run")
    hub.configure(github={"api_url": f"{github.url}/elsewhere"})
    github.requests.clear()
    assert f"holds issues from {github.url}" in hub.cli("run", "--dry-run", code=2).err
    assert github.requests == []
