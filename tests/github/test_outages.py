import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from subsched_dagster.errors import FORGE
from subsched_dagster.loops.polling import poll_forge
from subsched_dagster.loops.syncing import sync_issues
from subsched_dagster.operations import running
from tests.rig.scripts import later

RATE_LIMITED = {"message": "You have exceeded a secondary rate limit."}


@pytest.fixture
def queued(hub, github):
    github.add_issue("A task")
    hub.allow()
    return hub


def outage_left(site):
    return (site.project.situation().project.downtimes[FORGE].until - datetime.now(UTC)).total_seconds()


@pytest.mark.parametrize(
    ("status", "match", "fault"),
    [
        (502, "/issues/1", {}),
        (403, "GET /repos/acme/app/pulls", {"headers": {"retry-after": "1"}}),
        (429, "POST /repos/acme/app/pulls", {"headers": {"retry-after": "1"}}),
        (200, "/issues/1", {"body": {"data": None, "errors": [{"type": "RATE_LIMITED"}]}}),
        (502, "git-upload-pack", {}),
        (502, "git-receive-pack", {"after_effect": True}),
        (502, "POST /repos/acme/app/pulls", {"after_effect": True}),
    ],
)
def test_d7_an_error_delays_the_task_and_costs_it_nothing(queued, github, status, match, fault):
    github.fail(status, match=match, **fault)
    queued.step()
    assert queued.status(1) in ("READY", "PR_READY")
    assert queued.events("outage")
    with later(1):
        assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert len(queued.calls(1)) == 1
    assert len(github.pulls) == 1
    assert queued.events("interrupted") == []


@pytest.mark.parametrize(
    ("status", "fault", "seconds"),
    [
        (429, lambda: {"headers": {"retry-after": "900"}}, 900),
        (
            403,
            lambda: {"headers": {"x-ratelimit-remaining": "0", "x-ratelimit-reset": f"{time.time() + 1800:.0f}"}},
            1800,
        ),
        (403, lambda: {"body": RATE_LIMITED}, 60),
    ],
)
def test_d7_a_rate_limit_is_obeyed_by_polls_and_stages(queued, github, status, fault, seconds):
    github.fail(status, match="/issues", **fault())
    assert "rate limit" in poll_forge(queued.project, "issues", sync_issues)
    assert outage_left(queued) == pytest.approx(seconds, abs=20)
    github.requests.clear()
    poll_forge(queued.project, "issues", sync_issues)
    assert queued.drain() == {"1": "READY"}
    assert github.requests == []


def test_lost_access_is_not_read_as_deleted_issues(queued, github):
    github.fail(404, times=None, match="/repos/")
    assert "no repository acme/app" in poll_forge(queued.project, "issues", sync_issues)
    assert queued.drain() == {"1": "READY"}


def test_discovery_waits_out_a_brief_error(hub, github):
    github.add_issue("A task")
    github.fail(502, match="/issues")
    assert "trying again" in hub.cli("run", "--dry-run").out
    assert hub.status(1) == "READY"


def test_a_wrong_token_exits_1_and_says_what_to_do(hub, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "wrong")
    assert "renew GH_TOKEN" in hub.cli("run", "--dry-run", code=1).err


def test_the_token_may_come_from_gh(hub, github, monkeypatch):
    (hub.scratch / "gh").write_text(f"#!/bin/sh\n[ \"$1 $2\" = 'auth token' ] && echo {github.token}\n")
    (hub.scratch / "gh").chmod(0o755)
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setenv("PATH", str(hub.scratch), prepend=":")
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    stored = (path for path in hub.home.path.rglob("*") if path.is_file())
    assert not any(github.token.encode() in path.read_bytes() for path in stored)


def test_a_command_waits_for_a_forge_that_is_down_for_five_minutes_at_most(hub, github, monkeypatch):
    github.fail(502, times=None)
    with later(0) as clock:
        monkeypatch.setattr(running, "time", SimpleNamespace(sleep=clock.shift))
        started = time.time()
        said = hub.cli("run", "--dry-run", code=1)
        assert 120 < time.time() - started < 330
    assert "trying again in 2 s" in said.out
    assert "502" in said.err
