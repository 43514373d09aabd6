import pytest

from tests.review.scripts import by_stage

BRANCH, OPEN, HELD = "subsched/issue-1", {"1": "READY_FOR_REVIEW"}, {"1": "NEEDS_HUMAN"}


@pytest.fixture
def opened(clone, forge):
    """On each forge, issue 1 has its pull request, which is number 2."""
    return open_one(clone, forge)


def open_one(site, forge, **scripts):
    by_stage(site, **scripts)
    forge.add_issue("The filter is lost on reload")
    site.allow()
    assert site.drain() == OPEN
    return site


def said(forge, number, kind):
    """Return subsched's comments of one kind."""
    return [each.body for each in forge.comments(number) if each.body.startswith(f"<!-- subsched {kind}")]
