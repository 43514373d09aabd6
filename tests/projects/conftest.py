import pytest

from tests.rig.github import GitHubDouble
from tests.rig.site import Site


@pytest.fixture
def lib_github(tmp_path, github):
    return GitHubDouble(tmp_path / "lib-github", "acme/lib", beside=github)


@pytest.fixture
def lib(tmp_path, lib_github):
    """A second repository, on the same server and in the same home as `hub`."""
    return Site(tmp_path, lib_github, name="lib")
