"""The script with which the chart clones its repositories, run outside a pod."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.cluster.control import CHART
from tests.rig.site import git


@pytest.fixture
def start(site, tmp_path):
    """Runs the script for one repository, as a new pod of the daemon does, and returns all that it says."""
    (chart := tmp_path / "chart").mkdir()
    shutil.copy(CHART / "clone.sh", chart)
    (chart / "app.token").write_text("")
    env = os.environ | {"HOME": str(tmp_path / "volume"), "SUBSCHED_HOME": str(tmp_path / "volume/state")}
    env |= {"GIT_NAME": "Operator", "GIT_EMAIL": "operator@example.invalid"}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"

    def run(url, zone="Europe/Berlin", code=0):
        (chart / "app.url").write_text(str(url))
        done = subprocess.run(["sh", chart / "clone.sh"], env=env | {"TZ": zone}, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return run


def test_a_changed_url_is_followed_and_the_clone_is_kept(site, start, tmp_path):
    assert "app is ready" in start(site.root)
    (own := tmp_path / "volume/repositories/app/own").touch()
    assert "app is ready" in start(tmp_path / "moved")
    assert git(own.parent, "remote", "get-url", "origin") == str(tmp_path / "moved")
    assert own.exists()


def test_a_wrong_time_zone_is_named(site, start):
    assert "timeZone: there is no zone Europe/Berln" in start(site.root, "Europe/Berln", code=1)
