import pytest

from tests.review.scripts import by_stage, settle
from tests.rig.site import WRITE_A_FILE

TWO_COMMITS = (
    f"echo a > early-$SUBSCHED_TASK; git add .; git commit -qm Early; echo b >> early-$SUBSCHED_TASK; {WRITE_A_FILE}"
)


def stack(hub, github, *blockers):
    by_stage(hub, implementation=TWO_COMMITS)
    hub.configure(dependencies={"start": "stacked"})
    for each in blockers:
        github.add_issue("A task", blocked_by=each)
    hub.allow()
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}


def pull(github, key):
    (found,) = [each for each in github.pulls.values() if each.head == f"subsched/issue-{key}" and each.state == "open"]
    return found


def shows_only_its_own(github, key):
    return set(github.changed_files(pull(github, key).number)) - {f"revised-{key}.txt"} == {
        f"early-{key}",
        f"file-{key}.txt",
    }


def test_a_chain_of_four_becomes_four_stacked_pull_requests_and_follows_a_revision(hub, github):
    stack(hub, github, [], [1], [2], [3])
    assert [pull(github, key).base for key in range(1, 5)] == [
        "main",
        *(f"subsched/issue-{key}" for key in range(1, 4)),
    ]
    assert "Stacked on #3" in pull(github, 4).body
    github.review(pull(github, 1).number, body="More")
    for _ in range(4):
        settle(hub)
    assert github.read("subsched/issue-4", "revised-1.txt")
    assert all(shows_only_its_own(github, key) for key in range(1, 5))
    assert [len(hub.calls(key)) for key in range(1, 5)] == [2, 1, 1, 1]


def test_several_blockers_are_merged_beneath_it_until_they_land(hub, github):
    stack(hub, github, [], [], [1, 2])
    for merged, base in ((None, "subsched/base-3"), (1, "subsched/base-3"), (2, "main")):
        if merged:
            github.merge(pull(github, merged).number, "squash")
            settle(hub)
        assert pull(github, 3).base == base
        assert shows_only_its_own(github, 3)
        assert github.read("subsched/issue-3", "file-1.txt") + github.read("subsched/issue-3", "file-2.txt") == "1\n2\n"


def test_a_rejected_parent_holds_its_stack(hub, github):
    stack(hub, github, [], [1], [2])
    before = github.tip("subsched/issue-2")
    github.close_pull(pull(github, 1).number)
    github.add_issue("A later one", blocked_by=[3])
    assert list(settle(hub).values()) == ["NEEDS_HUMAN", "BLOCKED", "BLOCKED", "BLOCKED"]
    assert github.tip("subsched/issue-2") == before


@pytest.mark.parametrize(("order", "method"), [((1, 2), "squash"), ((2, 1), "merge")])
def test_a_stack_merged_between_two_polls_is_complete_only_where_the_base_has_it(hub, github, order, method):
    stack(hub, github, [], [1])
    for number in [pull(github, key).number for key in order]:
        github.merge(number, method)
    if settle(hub)["2"] != "COMPLETE":
        github.merge(pull(github, 2).number)
    assert settle(hub) == {"1": "COMPLETE", "2": "COMPLETE"}
    assert github.read("main", "file-2.txt") == "2\n"


def test_a_review_on_a_pull_request_that_github_closes_is_still_acted_on(hub, github):
    stack(hub, github, [], [1])
    github.review(pull(github, 2).number, body="More")
    github.merge(pull(github, 1).number, "squash")
    github.delete_branch("subsched/issue-1")
    settle(hub)
    assert set(github.changed_files(pull(github, 2).number)) == {"early-2", "file-2.txt", "revised-2.txt"}
