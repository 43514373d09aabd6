"""What a person has done to a pull request or its branch stays."""

import pytest

from subsched_dagster.forges.shared.description import body, updated
from subsched_dagster.lifecycle.stages import Stage
from tests.review.scripts import by_stage, last_prompt, settle, stages
from tests.rig.site import git

BRANCH = "subsched/issue-1"
OPEN = {"1": "READY_FOR_REVIEW"}
TWO_COMMITS = (
    "echo feature > feature.txt; git add -A; git commit -qm 'Add the feature';"
    "echo rows > customers.csv; git add -A; git commit -qm 'Add a dump'"
)


@pytest.fixture
def dumped(hub, github):
    """Pull request 2 has a feature, and a last commit that should not be there."""
    by_stage(hub, implementation=TWO_COMMITS)
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == OPEN
    return hub


def drop_the_dump(github):
    git(github.bare, "update-ref", f"refs/heads/{BRANCH}", f"{BRANCH}^")
    return github.tip(BRANCH)


def published_files(github):
    return set(git(github.bare, "log", "--name-only", "--format=", f"main..{BRANCH}").split())


@pytest.mark.parametrize(
    "done",
    [(), (Stage.REVISION,), (Stage.REVISION, Stage.VERIFICATION)],
    ids=["unpolled", "during the revision", "after a rebase"],
)
def test_a_dropped_commit_stays_dropped(dumped, github, done):
    github.review(2, body="Add a note")
    dumped.poll()
    github.commit("main", {"other.txt": "new"})
    if done:
        dumped.launch(1, *done)
    theirs = drop_the_dump(github)
    assert dumped.drain() == OPEN
    assert published_files(github) == {"feature.txt", "revised-1.txt"}
    assert git(github.bare, "merge-base", theirs, BRANCH) == theirs
    assert ("rewritten this branch" in last_prompt(dumped)) == (not done)


def test_a_reverted_commit_stays_reverted_after_a_rebase_of_ours(dumped, github):
    github.review(2, body="Add a note")
    dumped.poll()
    github.commit("main", {"other.txt": "new"})
    dumped.launch(1, Stage.REVISION, Stage.VERIFICATION)
    github.commit(BRANCH, {"customers.csv": None})
    assert dumped.drain() == OPEN
    assert github.changed_files(2) == ["feature.txt", "revised-1.txt"]


def test_work_on_a_dropped_file_waits_for_a_person_and_starts_again_at_their_tip(dumped, github):
    by_stage(dumped, revision="echo more >> customers.csv", implementation="touch again.txt")
    dumped.configure(conflicts="agent")
    github.review(2, body="More rows")
    dumped.poll()
    dumped.launch(1, Stage.REVISION)
    theirs = drop_the_dump(github)
    assert dumped.drain() == {"1": "NEEDS_HUMAN"}
    assert github.tip(BRANCH) == theirs
    dumped.cli("resolve", 1, "--note", "Without the dump")
    assert dumped.drain() == OPEN
    assert published_files(github) == {"feature.txt", "again.txt"}


def test_a_dropped_commit_is_not_in_the_pull_request_that_replaces_a_deleted_branch(dumped, github):
    drop_the_dump(github)
    github.commit(BRANCH, {"person.txt": "mine"})
    github.close_pull(2)
    git(github.bare, "update-ref", "-d", f"refs/heads/{BRANCH}")
    assert settle(dumped) == {"1": "NEEDS_HUMAN"}
    by_stage(dumped, implementation="touch again.txt")
    dumped.cli("resolve", 1, "--note", "Again")
    assert dumped.drain() == OPEN
    assert published_files(github) == {"feature.txt", "person.txt", "again.txt"}


def test_a_commit_dropped_from_beneath_a_persons_commit_is_theirs_to_remove(hub, github):
    by_stage(hub)
    clean, leaked = github.tip("main"), github.commit("main", {"secret.env": "oops"})
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    theirs = github.commit(BRANCH, {"person.txt": "mine"})
    git(github.bare, "update-ref", "refs/heads/main", clean)
    github.review(2, body="More")
    assert settle(hub) == {"1": "NEEDS_HUMAN"}
    assert f"git rebase --onto {clean[:12]} {leaked[:12]}" in hub.reason(1)
    git(hub.root, "fetch", "-q")
    git(hub.root, "rebase", "-q", "--onto", clean, leaked, theirs)
    git(hub.root, "push", "-qf", "origin", f"HEAD:{BRANCH}")
    hub.cli("resolve", 1, "--note", "Rebased")
    assert hub.drain() == OPEN
    assert published_files(github) == {"file-1.txt", "person.txt", "revised-1.txt"}


def test_an_edited_title_and_text_stay_while_our_own_parts_follow_the_change(opened, github):
    edited = github.pulls[2].body.replace("The agent gave no summary.", "Adds a file.")
    github.edit_pull(2, title="Mine", body=f"Read me first\n\n{edited}\n## Rollout\n".replace("\n", "\r\n"))
    github.review(2, body="More")
    assert settle(opened) == OPEN
    pull = github.pulls[2]
    assert pull.title == "Mine"
    assert pull.body.startswith("Read me first\r\n")
    assert pull.body.endswith("## Rollout\r\n")
    assert "Adds a file." in pull.body
    assert "revised-1.txt" in pull.body
    assert f"clean checkout of {github.tip(BRANCH)}" in pull.body


def parts(commit, **others):
    passed = f"Written by `one`. These passed on a clean checkout of {commit * 40}:"
    checked = f"{passed}\n\n```text\ntrue\n```"
    return {"opening": "Hello.", "stack": "", "summary": "Old", "verification": checked, "review": ""} | others


@pytest.mark.parametrize(
    ("text", "written", "new", "expected"),
    [
        (parts("a"), parts("a"), parts("b", review="Fine"), parts("b", review="Fine")),
        (parts("a", stack="On #1"), parts("a", stack="On #1"), parts("a"), parts("a")),
        (parts("a"), parts("a", review="Fine"), parts("b", review="Good"), parts("b")),
        (parts("a", summary="Theirs"), parts("a"), parts("b", summary="New"), parts("b", summary="Theirs")),
        (parts("a"), {}, parts("b", summary="New"), parts("b")),
        ({"all": "Theirs"}, parts("a"), parts("b", review="Fine"), {"all": "Theirs"}),
    ],
    ids=["a new part", "a part goes", "they removed one", "they edited one", "no record", "they replaced it all"],
)
def test_only_the_parts_that_are_as_we_wrote_them_are_rewritten(text, written, new, expected):
    assert updated(body(text), written, new) == body(expected)


def test_a_pull_request_stays_on_the_base_that_a_person_chose_and_is_gated_there(opened, github):
    github.commit("release", {"release.txt": "1"})
    github.commit("main", {"unreleased.txt": "1"})
    github.edit_pull(2, base="release")
    for _ in range(2):
        github.review(2, body="More")
        assert settle(opened) == OPEN
        assert github.pulls[2].base == "release"
    assert github.changed_files(2) == ["file-1.txt", "revised-1.txt"]
    assert github.read(BRANCH, "release.txt") == "1"

    github.merge(2)
    github.add_issue("Needs it", blocked_by=[1])
    assert settle(opened) == {"1": "COMPLETE", "3": "NEEDS_HUMAN"}
    assert "main lacks the work of its blocker #1" in opened.reason(3)


def test_a_pull_request_closed_as_its_revision_is_pushed_is_not_replaced(opened, github):
    github.review(2, body="More")
    github.on("git-receive-pack", lambda: github.close_pull(2))
    assert settle(opened) == {"1": "NEEDS_HUMAN"}
    assert list(github.pulls) == [2]


def test_an_edited_status_comment_stays_and_a_new_one_takes_over(opened, github):
    opened.poll()
    (comment,) = github.comments(1)
    github.edit_comment(comment.id, edited := f"{comment.body}\n\nI will look on Monday.")
    github.close_pull(2)
    opened.poll()
    github.reopen_pull(2)
    opened.poll()
    first, _hold, second = github.comments(1)
    assert first.body == edited
    assert "has opened a pull request" in second.body


def test_a_commit_on_the_branch_beneath_a_stack_is_not_pushed_over(hub, github):
    by_stage(hub)
    hub.configure(dependencies={"start": "stacked"})
    for blockers in ([], [], [1, 2]):
        github.add_issue("A task", blocked_by=blockers)
    hub.allow()
    hub.drain()
    theirs = github.commit("subsched/base-3", {"person.txt": "mine"})
    github.review(hub.tasks()["3"]["pr"], body="More")
    assert settle(hub)["3"] == "NEEDS_HUMAN"
    assert "someone pushed to subsched/base-3" in hub.reason(3)
    assert github.tip("subsched/base-3") == theirs
    assert stages(hub, 3) == ["implementation", "revision"]
