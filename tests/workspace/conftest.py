import shutil

import pytest

from tests.forges.conftest import on_gitea  # noqa: F401
from tests.rig.needs import missing


@pytest.fixture
def _git_lfs():
    if not shutil.which("git-lfs"):
        missing("no git-lfs on PATH: install it")
