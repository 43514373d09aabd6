"""What `CodeHost`, `Ci` and `Forge` promise, on each forge."""

import shutil

import pytest

from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.forges.base import BranchMoved
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.polling import poll_forge
from subsched_dagster.loops.syncing import sync_issues
from tests.forges.conftest import known
from tests.review.scripts import by_stage, first, last_prompt, settle
from tests.review.test_stacks import pull, shows_only_its_own, stack
from tests.rig.scripts import ask, later
from tests.rig.site import WRITE_A_FILE, until

BRANCH, OPEN = "subsched/issue-1", {"1": "READY_FOR_REVIEW"}
WORKFLOW = {".github/workflows/ci.yml": "on: push\njobs:\n  tests: {runs-on: ubuntu-latest, steps: [run: make]}"}


@pytest.fixture
def opened(clone, forge):
    """Issue 1 has its pull request, which is number 2."""
    by_stage(clone)
    forge.add_issue("A task")
    clone.allow()
    assert clone.drain() == OPEN
    return clone


def test_an_issue_is_asked_about_revised_and_merged(clone, forge):
    by_stage(clone, implementation=first(ask("Which one?"), WRITE_A_FILE))
    clone.configure(github={"completion": {"close_issue": True}})
    forge.add_issue("x" * 250 + "long")
    clone.allow()
    clone.drain()
    clone.poll()
    assert "Which one?" in forge.comments(1)[0].body
    forge.comment(1, "/subsched resolve The green one", by="reviewer")
    assert settle(clone) == OPEN
    assert "The green one" in last_prompt(clone)
    assert forge.pulls[2].head == BRANCH
    assert forge.pulls[2].title.endswith("… (#1)")

    forge.edit_pull(2, body=f"{forge.pulls[2].body}\nA person's note")
    forge.review(2, body="More", comments=[("file-1.txt", 1, "Rename this")])
    assert settle(clone) == settle(clone) == OPEN
    assert "file-1.txt:1: Rename this" in last_prompt(clone)
    assert [forge.tip(BRANCH) in each.body for each in forge.comments(2)] == [True]
    assert forge.tip(BRANCH) in forge.pulls[2].body
    assert forge.pulls[2].body.endswith("A person's note")

    forge.merge(2, "squash", delete_branch=True)
    assert settle(clone) == {"1": "COMPLETE"}
    assert forge.issues[1].state == "closed"
    assert ["has finished" in each.body for each in forge.comments(1)] == [False, False, True]


def test_a_new_home_finds_the_pull_request_of_a_deleted_branch_behind_newer_ones(opened, forge):
    forge.merge(2, delete_branch=True)
    forge.add_pull("subsched/issue-10", "Another")
    shutil.rmtree(opened.home.path)
    opened.allow()
    assert opened.drain() == {"1": "COMPLETE"}
    assert len(opened.calls(1)) == 1


@pytest.mark.parametrize("state", ["merged", "closed"])
def test_a_pull_request_keeps_the_head_that_it_ended_with(ours, forge, state):
    head = forge.commit("feature", {"a.txt": "a"})
    number = forge.add_pull("feature", "A pull request")
    forge.merge(number) if state == "merged" else forge.close_pull(number)
    forge.commit("feature", {"b.txt": "b"})
    found = ours().host.pull_request(known(number))
    assert found.state == state
    assert found.head == head
    assert found.base == "main"
    assert ours().host.pull_request(known(99)).state == "closed"


def test_only_a_conflict_makes_a_pull_request_unmergeable(ours, forge):
    forge.commit("feature", {"a.txt": "a"})
    number = forge.add_pull("feature", "WIP: a draft")
    forge.commit("feature", {"b.txt": "b"})
    assert ours().host.pull_request(known(number)).mergeable is not False
    forge.commit("main", {"a.txt": "other"})
    assert until(lambda: ours().host.pull_request(known(number)).mergeable is False, 30)


def test_branches_are_fetched_and_a_persons_push_is_not_overwritten(clone, ours, forge):
    forge.add_issue("A task")
    clone.allow()
    clone.launch(1, Stage.IMPLEMENTATION, Stage.VERIFICATION)
    host, task = ours().host, clone.project.task("1")
    assert host.fetch_base().commit == forge.tip("main")
    assert host.fetch_branch(task) is None
    assert not host.fetch_commit(task, "1" * 40)
    theirs = forge.commit(BRANCH, {"theirs.txt": "theirs"})
    with pytest.raises(BranchMoved):
        host.push(task, host.fetch_base())
    assert host.fetch_branch(task) == theirs


@pytest.mark.parametrize("delete_branch", [True, False], ids=["deleted", "kept"])
@pytest.mark.parametrize(("method", "base"), [("merge", "main"), ("squash", "next"), ("rebase", "main")])
def test_a_merged_parent_leaves_its_child_open_on_the_base(clone, forge, method, base, delete_branch):
    forge.commit("next", {"next.txt": "next"})
    clone.configure(github={"base_branch": base})
    stack(clone, forge, [], [1])
    child = pull(forge, 2).number
    forge.merge(pull(forge, 1).number, method, delete_branch=delete_branch)
    assert settle(clone) == {"1": "COMPLETE", "2": "READY_FOR_REVIEW"}
    assert pull(forge, 2).number == child
    assert pull(forge, 2).base == base
    assert shows_only_its_own(forge, 2)
    assert "Stacked on" not in pull(forge, 2).body


def test_a_child_is_open_on_the_base_after_its_merged_parents_branch_is_deleted_later(clone, forge):
    stack(clone, forge, [], [1])
    forge.merge(pull(forge, 1).number, "squash")
    forge.delete_branch("subsched/issue-1")
    assert settle(clone) == {"1": "COMPLETE", "2": "READY_FOR_REVIEW"}
    assert pull(forge, 2).base == "main"
    assert shows_only_its_own(forge, 2)


def test_each_status_counts_by_its_latest_state(ours, forge):
    forge.commit("a/branch", {"a.txt": "a"})
    assert ours().ci.of("a/branch") == []
    states = {"pending": "pending", "success": "passed", "failure": "failed", "error": "failed"}
    for state in states:
        forge.commit_status("a/branch", state, "failure", "An earlier result")
        forge.commit_status("a/branch", state, state, f"It says {state}")
    checks = {check.name: check for check in ours().ci.of("a/branch")}
    assert {name: check.state for name, check in checks.items()} == states
    assert ours().ci.log(checks["error"]) == "It says error"


@pytest.mark.parametrize(
    ("conclusion", "state"), [(None, "pending"), ("success", "passed"), ("failure", "failed"), ("cancelled", "void")]
)
def test_a_job_has_its_state_and_a_failed_one_its_log(ours, forge, conclusion, state):
    commit = forge.commit("feature", WORKFLOW)
    log = "setup\n\x1b[31mboom\n##[error]exit 1\n  ❌  Failure - Main make\n" + "cleaning up\n" * 2000
    forge.check("feature", "tests", conclusion, log)
    (check,) = ours().ci.of(commit)
    assert "tests" in check.name
    assert check.state == state
    assert ("boom\n" in ours().ci.log(check)) is (state == "failed")


@pytest.mark.parametrize(
    ("status", "match", "fault"),
    [
        (502, "/issues/1", {"body": "<h1>Bad Gateway</h1>"}),
        (200, "/issues/1", {"body": "<h1>Sign in to the network</h1>"}),
        (429, "POST /repos/acme/app/pulls", {"headers": {"retry-after": "1"}}),
        (502, "git-receive-pack", {"after_effect": True}),
        (502, "POST /repos/acme/app/pulls", {"after_effect": True}),
    ],
)
def test_an_error_delays_the_task_and_costs_it_nothing(clone, forge, status, match, fault):
    forge.add_issue("A task")
    clone.allow()
    forge.fail(status, match=match, **fault)
    clone.step()
    assert clone.events("outage")
    with later(1):
        assert clone.drain() == OPEN
    assert len(clone.calls(1)) == 1
    assert len(forge.pulls) == 1


def test_lost_access_is_not_read_as_deleted_issues(clone, forge):
    forge.add_issue("A task")
    clone.allow()
    forge.fail(404, times=None, match="/repos/")
    assert "no repository acme/app" in poll_forge(clone.project, "issues", sync_issues)
    assert clone.statuses() == {"1": "READY"}


def test_a_failure_is_isolated_while_the_repository_answers(ours, forge):
    forge.add_issue("A task")
    forge.fail(500, times=None, match="/issues/1")
    with pytest.raises(Outage) as failure:
        ours().tracker.read("1")
    assert ours().is_isolated(failure.value)
    forge.fail(500, times=None)
    assert not ours().is_isolated(failure.value)


def test_access_is_checked_and_a_wrong_token_is_named(ours, forge, monkeypatch):
    assert "acme/app" in ours().check_access()
    monkeypatch.setenv(forge.token_variable, "wrong")
    with pytest.raises(SubschedError, match=f"renew {forge.token_variable}"):
        ours().check_access()


def test_the_token_is_neither_stored_nor_published(clone, forge):
    clone.agent(f"echo {forge.token} > leak.txt")
    forge.add_issue("A task")
    clone.allow()
    assert clone.drain() == {"1": "NEEDS_HUMAN"}
    assert forge.tip(BRANCH) is None
    assert forge.token not in (clone.project.repository.path / "config").read_text()
