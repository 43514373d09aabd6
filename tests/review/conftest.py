import pytest

from tests.review.scripts import by_stage


@pytest.fixture
def opened(hub, github):
    """Issue 1 has its pull request, which is number 2."""
    by_stage(hub)
    hub.configure(execution={"ci_monitoring": True})
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    return hub
