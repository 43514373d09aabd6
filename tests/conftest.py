import os

import pytest

from tests.rig.github import GitHubDouble
from tests.rig.site import WRITE_A_FILE, Site, isolated_environment

pytest_plugins = ["tests.rig.tiers", "tests.rig.engine", "tests.rig.browser", "tests.rig.postgres"]


@pytest.fixture(autouse=True)
def _scrubbed_environment(monkeypatch, tmp_path):
    environment = isolated_environment(tmp_path)
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items() - os.environ.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def site(tmp_path):
    """A checkout for manifests, with the host backend and a scripted `command` agent."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def github(tmp_path, monkeypatch):
    # The double speaks plain HTTP, and loading the machine's authorities for each connection is a third of a test.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "no-authorities"))
    with GitHubDouble(tmp_path / "github") as github:
        monkeypatch.setenv("GH_TOKEN", github.token)
        yield github


@pytest.fixture
def hub(tmp_path, github):
    """Like `site`, as a clone of the GitHub double's repository."""
    with Site(tmp_path, github) as site:
        yield site


@pytest.fixture
def contained(engine, site):
    """Like `site`, in real containers."""
    site.use_containers(engine)
    site.contained_agent(WRITE_A_FILE)
    return site


@pytest.fixture
def boxed(tmp_path, monkeypatch, engine, model):
    """Like `hub`, with the real Claude Code in real containers."""
    with GitHubDouble(tmp_path / "github", host=engine.address) as github, Site(tmp_path, github) as site:
        monkeypatch.setenv("GH_TOKEN", github.token)
        site.use_containers(engine)
        yield site
