import pytest

from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.project import Project
from tests.rig.site import Site


@pytest.fixture
def ours(clone):
    """Return a function that connects anew, as each poll and each stage does."""
    return connector(clone)


@pytest.fixture
def on_gitea(tmp_path, gitea):
    with Site(tmp_path, gitea) as site:
        yield site


def connector(site):
    project = site.project
    return lambda: Project.named(project.home, project.name, project.store).forge


def known(number):
    return PullRequest(number=number, url="", state="open", head="")
