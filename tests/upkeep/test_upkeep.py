import json
import os
import time
from datetime import timedelta
from pathlib import Path

import pytest
from dagster import AssetKey, DagsterInstance, StaticPartitionsDefinition, asset, materialize

from subsched_dagster.runtime import retention
from subsched_dagster.runtime.run_history import trim_runs
from tests.rig.site import git, until
from tests.upkeep.original import write


def deliver(hub, count=1):
    for number in range(count):
        hub.github.add_issue(f"Issue {number + 1}")
    hub.allow()
    hub.drain()
    return [task["pr"] for task in hub.tasks().values()]


def age(path, days):
    os.utime(path, (then := time.time() - days * 86400, then))


def test_reconcile_records_merges_and_closings_but_not_in_a_dry_run(hub, github):
    pulls = deliver(hub, 3)
    github.merge(pulls[0])
    github.close_pull(pulls[1])
    dry = json.loads(hub.cli("reconcile", "--dry-run", "--json").out)
    assert set(hub.statuses().values()) == {"READY_FOR_REVIEW"}
    assert json.loads(hub.cli("reconcile", "--json").out) == dry | {"dry_run": False}
    assert dry["reconciled_complete"] == 1
    assert dry["reconciled_needs_human"] == 1
    assert dry["unchanged"] == 1
    assert [(item["issue_number"], item["pr"], item["action"]) for item in dry["items"]] == [
        (1, pulls[0], "COMPLETE"),
        (2, pulls[1], "NEEDS_HUMAN"),
        (3, pulls[2], "UNCHANGED"),
    ]
    assert hub.statuses() == {"1": "COMPLETE", "2": "NEEDS_HUMAN", "3": "READY_FOR_REVIEW"}
    github.fail(401, times=10)
    hub.cli("reconcile", code=1)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["reconcile"], "name a repository"),
        (["reconcile", "--repo", "nonsense"], "owner/name"),
        (["reconcile", "--repo", "acme/app", "--config", "absent.yaml"], "absent.yaml"),
        (["maintenance", "--dry-run", "--apply"], "choose one"),
    ],
)
def test_bad_usage_exits_with_2(site, args, cause):
    assert cause in site.cli(*args, code=2).err


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_only_merged_workspaces_and_copies_are_pruned(hub, github, method):
    pulls = deliver(hub, 2)
    folders = [[hub.project.workspace(key).path, Path(hub.cli("checkout", key).out.strip())] for key in "12"]
    github.merge(pulls[0], method)
    hub.cli("reconcile")
    assert hub.cli("maintenance").out.count("Would remove") == 3
    assert all(path.exists() for path in folders[0])
    events = hub.events()
    hub.cli("reconcile", "--prune-worktrees")
    assert [[path.exists() for path in pair] for pair in folders] == [[False, False], [True, True]]
    assert hub.events() == events


@pytest.mark.parametrize("change", ["untracked", "ignored", "commit", "stash", "branch"])
def test_changes_that_were_not_merged_are_kept(hub, github, change):
    github.commit("main", {".gitignore": ".env\n"})
    (pr,) = deliver(hub)
    workspace, copy = hub.project.workspace("1").path, Path(hub.cli("checkout", 1).out.strip())
    write(workspace, {"half-a-revision.txt": "x"})
    write(copy, {".env" if change == "ignored" else "mine.txt": "x"})
    commit = [("add", "."), ("commit", "-m", "Mine")]
    steps = {"commit": commit, "stash": [("stash", "-u")], "branch": [("switch", "-c", "b"), *commit, ("switch", "-")]}
    for step in steps.get(change, ()):
        git(copy, *step)
    github.merge(pr)
    pruned = json.loads(hub.cli("reconcile", "--prune-worktrees", "--json").out)["pruned"]
    reasons = [folder["kept_because"] for folder in pruned["worktrees"]]
    assert reasons == ["it has work that was not merged", "it has changes of its own"]
    assert workspace.exists()
    assert copy.exists()


def test_work_that_was_never_pushed_is_kept(hub):
    hub.configure(github={"completion": {"create_pr": False}})
    deliver(hub)
    assert hub.statuses() == {"1": "COMPLETE"}
    assert "no pull request of its was merged" in hub.cli("maintenance", "--apply").out
    assert (hub.project.workspace("1").path / "file-1.txt").exists()


def test_logs_reports_and_cached_replies_are_bounded(site):
    site.allow_tasks({"id": "done", "command": "echo x > x"}, {"id": "held", "command": "false", "max_retries": 0})
    site.drain()
    project = site.project
    for log in project.folder.glob("logs/*/*.log"):
        age(log, 31)
    write(project.folder, {f"reports/{number:03}.md": "" for number in range(retention.MAX_REPORTS + 2)})
    with project.store.write() as ledger:
        ledger.put_memo("https://github.invalid/page", "x" * (retention.MAX_REPLY_BYTES + 1))
        ledger.put_memo("traces", "{}", project="app")
    dry = json.loads(site.cli("maintenance", "--json").out)
    assert json.loads(site.cli("maintenance", "--apply", "--json").out) == dry | {"dry_run": False}
    assert {log.parent.name for log in project.folder.glob("logs/*/*.log")} == {"held"}
    assert [project.workspace(key).path.exists() for key in ("done", "held")] == [False, True]
    assert min(project.folder.glob("reports/*")).name == "002.md"
    with project.store.read() as ledger:
        assert ledger.memo("https://github.invalid/page") is None
        assert ledger.memo("traces", project="app") == "{}"
    (log,) = project.folder.glob("logs/held/*.log")
    os.truncate(log, retention.MAX_LOG_BYTES + 1)
    site.cli("maintenance", "--apply")
    assert not log.exists()


def test_old_runs_go_with_their_files_and_delivered_partitions_stay_green(site):
    site.allow_tasks({"id": "done", "command": "echo x > x"}, {"id": "held", "command": "false", "max_retries": 0})
    site.drain()
    home, key = site.home, AssetKey(["app", "verification"])

    @asset(key=key, partitions_def=StaticPartitionsDefinition(["done", "held", "recent"]))
    def stage():
        return None

    home.dagster.mkdir()
    with DagsterInstance.from_config(str(home.dagster)) as instance:
        runs = [materialize([stage], instance=instance, partition_key=each) for each in ("done", "held", "recent")]
    assert trim_runs(home, site.project.store, timedelta(0), 10, dry_run=True) == 3
    assert trim_runs(home, site.project.store, timedelta(days=1), 1, dry_run=False) == 2
    with DagsterInstance.from_config(str(home.dagster)) as instance:
        assert [run.run_id for run in instance.get_runs()] == [runs[2].run_id]
        assert instance.get_materialized_partitions(key) == {"done", "recent"}
    assert [(home.dagster / f"history/runs/{run.run_id}.db").exists() for run in runs] == [False, False, True]


@pytest.mark.usefixtures("daemon")
def test_the_daemon_trims_once_a_day(site):
    write(site.project.folder, {"logs/setup.log": "old"})
    age(log := site.project.folder / "logs/setup.log", 31)
    site.home.daemon.mkdir()
    assert not retention.is_due(site.home)
    age(site.home.daemon / "trimmed", 2)
    waits = f"while [ -e {log} ]; do sleep 0.2; done"
    run = site.start("run", "--allow-native", "--manifest", site.manifest({"id": "waits", "command": waits}))
    until(lambda: not retention.is_due(site.home))
    assert not log.exists()
    assert run.wait() == 0
