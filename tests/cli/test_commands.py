import json
from pathlib import Path

import pytest

from subsched_dagster.lifecycle.stages import Stage
from tests.rig.site import CONSENT, Site, git, until

PINNED = {"backend": "container", "image": "sha256:" + "0" * 64, "proxy_image": "sha256:" + "1" * 64}


def test_status_json_has_the_promised_keys(site):
    site.cli("run", "--dry-run", "--manifest", site.manifest("a", {"id": "b", "depends_on": ["a"]}))
    site.cli("pause")
    report = json.loads(site.cli("status", "--json").out)
    assert report["paused"] is True
    expected = {"key": "b", "title": "b", "status": "WAITING_DEPENDENCY", "stage": "implementation", "agent": None}
    expected |= {"pr": None, "depends_on": ["a"], "wave": 1, "reason": "waits for a"}
    assert report["tasks"][1].items() >= expected.items()
    available = {"agent": "scripted", "state": "AVAILABLE", "used_percentage": None, "reset_at": None}
    assert report["capacities"][0].items() >= available.items()


def test_a_dry_run_grants_nothing_and_leaves_the_repository_alone(site):
    site.cli("run", "--dry-run", "--manifest", site.manifest("a"), *CONSENT)
    assert site.drain() == {"a": "READY"}
    assert git(site.root, "branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ({}, [], "--allow-native"),
        ({"agents": {"claude": {}}, "isolation": PINNED}, ["--allow-native"], "--subscription-billing-verified"),
        ({"isolation": None}, CONSENT, "isolation.backend is disabled"),
        ({"agents": None}, CONSENT, "need an agent"),
        ({}, [*CONSENT, "--issues", "1"], "choose one of"),
        ({}, [*CONSENT, "--repo", "app"], "owner/name"),
    ],
)
@pytest.mark.parametrize("command", ["run", "allow"])
def test_a_refused_start_exits_2_and_queues_nothing(site, command, settings, flags, message):
    site.configure(**settings)
    assert message in site.cli(command, "--manifest", site.manifest("a"), *flags, code=2).err
    assert site.tasks() == {}


def test_a_standing_grant_expires(site):
    site.allow("--manifest", site.manifest("a"), "--for", "1s")
    until(lambda: site.reason("a"))
    assert site.reserve() == []


def test_cancel_is_repeatable_and_refuses_what_it_cannot_cancel(site):
    site.allow_tasks("a", "b")
    site.cli("cancel", "a")
    site.cli("cancel", "a")
    assert site.drain() == {"a": "CANCELLED", "b": "COMPLETE"}
    assert "complete" in site.cli("cancel", "b", code=1).err
    assert "no task #7" in site.cli("cancel", "7", code=1).err
    assert "at least 1" in site.cli("cancel", "0", code=2).err


def test_naming_a_cancelled_issue_revives_it(hub, github):
    github.add_issue("A task")
    hub.cli("run", "--dry-run")
    hub.cli("cancel", "#1")
    hub.cli("run", "--dry-run")
    assert hub.status(1) == "CANCELLED"
    hub.cli("run", "--dry-run", "--issues", 1)
    assert hub.status(1) == "READY"


def test_checkout_copies_unfinished_work_and_none_of_the_agents_git_config(site):
    site.agent("echo $CALL > half.txt; git config core.pager planted; exit 1")
    site.allow_tasks("a")
    assert "no work" in site.cli("checkout", "a", code=1).err
    site.launch("a", Stage.IMPLEMENTATION)
    before = git(site.root, "status", "--porcelain")
    copy = Path(site.cli("checkout", "a").out.strip())
    assert copy == site.root / ".ai/worktrees/task-a"
    assert (copy / "half.txt").read_text() == "1\n"
    assert "planted" not in (copy / ".git/config").read_text()
    assert git(site.root, "status", "--porcelain") == before
    site.launch("a", Stage.IMPLEMENTATION)
    site.cli("checkout", "a")
    assert (copy / "half.txt").read_text() == "2\n"
    (copy / "half.txt").write_text("mine")
    assert "changes of its own" in site.cli("checkout", "a", code=1).err
    assert (copy / "half.txt").read_text() == "mine"


def test_two_checkouts_with_one_name_are_two_projects(site, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    other = Site(tmp_path / "elsewhere")
    site.allow_tasks("a")
    assert site.project.name == "app"
    assert other.project.name == "app_2"
    assert other.tasks() == {}
