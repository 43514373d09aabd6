"""No other user has access to a home."""

import os
import stat

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("made_with", [0o755, 0o750, 0o701])
def test_an_open_folder_is_made_private(tmp_path, made_with):
    tmp_path.chmod(made_with)
    assert mode(Home.at(tmp_path).path) == 0o700


def test_a_status_that_is_kept_makes_it_private_too(site):
    site.allow_tasks("a")
    site.cli("status")
    assert site.home.kept_status("app").exists()
    site.home.path.chmod(0o755)
    site.cli("status")
    assert mode(site.home.path) == 0o700


def test_a_shared_folder_is_refused_and_left_as_it_is(tmp_path):
    tmp_path.chmod(0o1777)
    (tmp_path / "another-programs-file").touch()
    with pytest.raises(SubschedError, match="other users have access"):
        Home.at(tmp_path)
    assert mode(tmp_path) == 0o1777


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_open_folder_is_refused(tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    folder.chmod(0o755)
    os.chown(folder, 4321, 4321)
    with pytest.raises(SubschedError, match="chmod 700"):
        Home.at(folder)
