"""`subsched projects` and `status --all`."""

import json
import shutil
from pathlib import Path

import pytest
from sqlalchemy import select

from subsched_dagster.operations.grants import holding_grant
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.store import backups, tables
from tests.rig.site import Site, git


def listed(site):
    return {each["name"]: each for each in json.loads(site.cli("projects", "--json").out)["projects"]}


def move_checkout(site, name="elsewhere"):
    site.root = site.root.rename(site.folder / name)


def test_looking_at_all_registers_nothing(site):
    assert "No projects" in site.cli("projects").out
    assert "No projects" in site.cli("status", "--all").out
    assert json.loads(site.cli("status", "--all", "--json").out) == {"projects": [], "capacities": []}
    assert not site.home.store.exists()
    Site(site.folder, name="lib").cli("status")
    site.cli("status", "--all")
    assert list(listed(site)) == ["lib"]


def test_all_projects_are_shown_together_and_a_broken_one_is_reported(hub, github, tmp_path):
    github.add_issue("An issue")
    hub.allow()
    gone, invalid, paused = (Site(tmp_path, name=name) for name in ("gone", "invalid", "[red]paused\x1b[2J"))
    for site in (gone, invalid, paused):
        site.allow_tasks("a")
    paused.cli("pause")
    shutil.rmtree(gone.root)
    invalid.configure(execution={"concurrency": "many"})

    everything, own = (json.loads(hub.cli("status", *flags, "--json").out) for flags in (["--all"], []))
    app, deleted, misconfigured, last = everything["projects"]
    assert everything["capacities"] == own.pop("capacities")
    heading = {"name": "app", "root": str(hub.root), "repository": "acme/app", "problem": None}
    assert app | {"estimated_completion_at": None} == heading | own | {"estimated_completion_at": None}
    assert "moved or deleted" in deleted["problem"]
    assert "concurrency" in misconfigured["problem"]
    assert deleted.keys() == app.keys()
    assert deleted["tasks"] == []
    assert last["paused"] is True
    assert listed(hub)["gone"] == {key: deleted[key] for key in heading} | {
        "tasks": 1,
        "unfinished": 1,
        "running": 0,
        "granted": True,
    }
    text = hub.cli("status", "--all").out
    assert all(words in text for words in ("#1  READY  An issue", "projects forget gone", "PAUSED", "/[red]paused\n"))
    assert text.count("scripted: AVAILABLE") == 1
    assert "\x1b" not in text + hub.cli("projects").out


@pytest.mark.parametrize("by", ["name", "path"])
def test_forgetting_keeps_the_work_and_leaves_nothing_to_inherit(either_database, hub, github, by):
    github.add_issue("An issue")
    hub.configure(notifications={"enabled": True})
    hub.allow()
    hub.drain()
    other = Site(hub.folder, name="app_lib")
    other.allow_tasks("a")
    project, work = hub.project, hub.project.task("1").commits.verified
    with project.store.write() as ledger:
        for owner in ("app", "app_lib"):
            ledger.put_memo("note", "", project=owner)

    said = hub.cli("projects", "forget", "app" if by == "name" else hub.root).out
    assert all(words in said for words in ("standing grant has ended", "no longer followed: 1", str(project.folder)))
    assert list(listed(hub)) == ["app_lib"]
    assert git(project.folder / "repo.git", "show", f"{work}:file-1.txt") == "1"
    assert (project.workspace("1").path / "file-1.txt").exists()
    with project.store.read() as ledger:
        memos = [name for name in ledger.connection.scalars(select(tables.memos.c.name)) if "://" not in name]
        assert memos == ["app_lib/note"]
        assert [grant.project for grant in ledger.grants()] == ["app_lib"]
    assert not list(hub.home.path.rglob("status-app.json"))

    shutil.rmtree(project.folder)
    assert hub.statuses() == {}
    assert hub.events() == []
    assert hub.project.name == "app_2"
    assert other.drain() == {"a": "COMPLETE"}


@pytest.mark.parametrize("command", [("forget", "app"), ("move", "app", "ROOT")])
def test_a_project_at_work_is_left_alone(site, command):
    command = ["projects", *(site.root if word == "ROOT" else word for word in command)]
    site.allow_tasks("a")
    with holding_grant(site.project, "up", Consents(), None):
        assert "`subsched up` is working on app" in site.cli(*command, code=2).err
    (dispatch,) = site.reserve()
    assert "a is running in app" in site.cli(*command, code=2).err
    site.launch("a", *dispatch.stages)
    assert site.status("a") == "COMPLETE"
    site.cli(*command)


@pytest.mark.parametrize("word", ["lib", "", "../app", "%"])
def test_an_unknown_project_is_an_error(site, word):
    site.allow_tasks("a")
    assert "there is no project" in site.cli("projects", "forget", word, code=2).err
    assert list(listed(site)) == ["app"]


def test_a_moved_checkout_goes_on_with_its_queue_and_its_own_settings_file(site):
    (site.root / "subsched.yaml").rename(site.root / "other.yaml")
    site.allow("--manifest", site.manifest("a"), "--config", site.root / "other.yaml")
    move_checkout(site)
    assert site.statuses() == {}
    site.cli("projects", "move", "app", site.root)
    assert [(name, Path(each["root"])) for name, each in listed(site).items()] == [("app", site.root)]
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("file-a.txt") == "a"


def test_a_move_to_the_wrong_place_changes_nothing(hub, github, lib, tmp_path):
    github.add_issue("An issue")
    hub.allow()
    busy = Site(tmp_path, name="busy")
    busy.cli("run", "--dry-run", "--manifest", busy.manifest("a"))
    busy.configure(github=hub.settings["github"])
    before = listed(hub)
    for place, words in {
        tmp_path / "nowhere": "is not a directory",
        hub.scratch: "is not a git checkout",
        lib.root: "holds issues of acme/app",
        busy.root: "is the project busy",
    }.items():
        assert words in hub.cli("projects", "move", "app", place, code=2).err
    assert listed(hub) == before


def test_a_restore_undoes_neither_forgetting_nor_a_move(either_database, site):
    other = Site(site.folder, name="lib")
    for each in (site, other):
        each.allow_tasks("old")
    backups.take(site.home, site.project.store.database, "daily")
    site.cli("projects", "forget", "app")
    site.allow_tasks("new")
    move_checkout(other)
    site.cli("projects", "move", "lib", other.root)
    site.cli("restore-state", backups.listed(site.home)[0])
    assert list(listed(site)) == ["app_2", "lib"]
    assert list(site.statuses()) == ["new"]
    assert list(other.statuses()) == ["old"]
