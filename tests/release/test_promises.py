"""What each release stored still opens, and what it offered is still there."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.release import stored
from tests.release.interface import interface

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/store.sql"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request, hub):
    stored.prepare(hub)
    stored.load(hub, (request.param / "store.sql").read_text(encoding="utf-8"))
    return request.param


def test_this_version_is_recorded():
    assert version("subsched-dagster") in [each.name for each in RELEASES]


@pytest.mark.parametrize("moved", [False, True])
def test_its_store_opens_whole_and_can_be_steered(release, hub, moved, request, monkeypatch):
    if moved:
        monkeypatch.setenv("SUBSCHED_DATABASE_URL", request.getfixturevalue("postgres").new_database())
        hub.cli("move-store")
    then, now = json.loads((release / "shown.json").read_text()), stored.shown(hub)
    assert now["events"] == then["events"]
    assert [{key: new[key] for key in old} for old, new in zip(then["tasks"], now["tasks"], strict=True)] == then[
        "tasks"
    ]
    hub.cli("resume")
    hub.cli("uncancel", 5)
    assert [dispatch.key for dispatch in hub.reserve()] == ["5"]


def test_nothing_has_left_its_interface(release, hub):
    assert set((release / "interface.txt").read_text().splitlines()) - interface(hub) == set()
