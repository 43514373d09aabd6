import os

import pytest

from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.github import GitHubDouble
from tests.rig.site import WRITE_A_FILE, Site, isolated_environment

pytest_plugins = ["tests.rig.tiers", "tests.rig.engine", "tests.rig.cluster", "tests.rig.browser", "tests.rig.postgres"]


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
def _plain_http(tmp_path, monkeypatch):
    """Spares each connection to a forge the machine's authorities, whose loading is a third of a test."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "no-authorities"))


@pytest.fixture
def github(tmp_path, monkeypatch, _plain_http):
    with GitHubDouble(tmp_path / "github") as github:
        monkeypatch.setenv("GH_TOKEN", github.token)
        yield github


@pytest.fixture
def hub(tmp_path, github):
    """Like `site`, as a clone of the GitHub double's repository."""
    with Site(tmp_path, github) as site:
        yield site


@pytest.fixture(scope="session")
def gitea_server():
    with GiteaServer(queue="channel") as server:
        yield server


@pytest.fixture
def gitea(request, tmp_path, monkeypatch, gitea_server, _plain_http):
    """A repository on the real Gitea. It is public, unless the test's parameter for this fixture is "private"."""
    private = getattr(request, "param", None) == "private"
    with GiteaRepository(gitea_server, tmp_path / "gitea", private=private) as gitea:
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        yield gitea
    print(f"--- Gitea's log\n{(gitea_server.folder / 'web.log').read_text()[-4000:]}")


@pytest.fixture(params=["github", "gitea"])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def clone(tmp_path, forge):
    """Like `hub`, once for each forge."""
    with Site(tmp_path, forge) as site:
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
