"""A pull request can be merged as it is: its title, its text, its commits and its settings."""

import pytest

from tests.colleague.conftest import BRANCH, OPEN, open_one
from tests.review.scripts import MULTI_STAGE, by_stage, last_prompt, settle
from tests.rig.scripts import later, limit, reply
from tests.rig.site import WRITE_A_FILE

COMMIT = "echo a > a.txt; git add -A; git commit -qm 'fix: keep the filter'"


def subjects(forge, branch=BRANCH):
    return [message.partition("\n")[0] for message in forge.messages(branch)[:-1]][::-1]


@pytest.mark.parametrize(
    ("script", "title"),
    [
        (f"{COMMIT}; {reply(result='pass', title='Keep it, fixes #9')}", "Keep it, Refs #9"),
        (f"{COMMIT}; echo formatted >> a.txt", "fix: keep the filter"),
        (f"{COMMIT}; echo b >> a.txt; git commit -qam Two", "The filter is lost on reload (#1)"),
    ],
)
def test_the_title_is_the_agents_else_its_only_commits_else_the_issues(hub, github, script, title):
    open_one(hub, github, implementation=script)
    assert github.pulls[2].title == title


def test_a_title_check_is_mended_without_a_commit(clone, forge):
    clone.configure(execution={"ci_monitoring": True}, github={"pull_requests": {"draft": True}})
    open_one(clone, forge, revision=reply(result="pass", title="fix: keep it", summary="Keeps it."))
    tip = forge.tip(BRANCH)
    forge.commit_status(BRANCH, "title", "failure", "The title needs a type")
    assert settle(clone) == settle(clone) == OPEN
    assert forge.pulls[2].title.removeprefix("WIP: ") == "fix: keep it"
    assert forge.pulls[2].draft
    assert forge.tip(BRANCH) == tip
    with later(1):
        assert settle(clone) == {"1": "NEEDS_HUMAN"}
        assert "only the title or the text" in clone.reason(1)
        forge.commit_status(BRANCH, "title", "success")
        assert settle(clone) == OPEN


def test_a_revision_describes_the_whole_change_and_leaves_a_persons_title(hub, github):
    revised = reply(result="pass", title="Write JSON", summary="It writes **JSON**.", reply="Switched the format.")
    written = reply(result="pass", summary="It writes CSV.")
    open_one(hub, github, implementation=f"{WRITE_A_FILE}; {written}", revision=f"echo b > b.txt; {revised}")
    github.edit_pull(2, title="Mine")
    github.comment(2, "Use JSON")
    settle(hub)
    assert "It writes CSV." in last_prompt(hub)
    assert "\nIt writes **JSON**.\n" in github.pulls[2].body
    assert "CSV" not in github.pulls[2].body
    assert "Switched" not in github.pulls[2].body
    assert github.pulls[2].title == "Mine"
    assert subjects(github) == ["It writes CSV", "Switched the format"]


@pytest.mark.parametrize("path", [".github/pull_request_template.md", "docs/PULL_REQUEST_TEMPLATE/only.md"])
def test_the_template_reaches_the_agent_and_shapes_the_text(hub, github, path):
    github.commit("main", {path: "\ufeff---\r\nname: Ours\r\n---\r\n## Risk\r\n\r\n## How to test\r\n"})
    open_one(
        hub, github, implementation=f"{WRITE_A_FILE}; {reply(result='pass', summary='## Risk' + chr(10) + 'Low.')}"
    )
    assert "```text\n## Risk\n\n## How to test\n```" in hub.prompt(1)
    assert "\n\n## Risk\nLow.\n\n## How to test\n\n" in github.pulls[2].body


def test_every_agent_that_took_part_is_named(hub, github):
    hub.configure(**MULTI_STAGE)
    by_stage(hub, "first", 200, implementation=f"echo half > half.txt; {limit(5)}")
    open_one(hub, github)
    assert "Planned by `first`. Written by `first` and `scripted`. Reviewed by `" in github.pulls[2].body


def test_no_commit_is_named_after_the_issue_or_like_another(hub, github):
    open_one(hub, github)
    for _ in range(3):
        github.comment(2, "More")
        settle(hub)
    assert subjects(github) == ["Add file-1.txt", "Revised it", "Update revised-1.txt", "Update revised-1.txt again"]


def test_our_commit_follows_the_agents_convention_and_sign_off(hub, github):
    open_one(hub, github, implementation=f"{COMMIT} -s; echo formatted >> a.txt")
    assert subjects(github) == ["fix: keep the filter", "chore: update a.txt"]
    assert [message.count("Signed-off-by: ") for message in github.messages(BRANCH)] == [1, 1, 0]


def test_the_settings_give_a_draft_its_reviewers_labels_and_branch(clone, forge):
    wanted = {"reviewers": ["@reviewer", "maintainer", "nobody"], "labels": ["night shift"], "branch_prefix": "bot/"}
    clone.configure(github={"pull_requests": {"draft": True, **wanted}})
    open_one(clone, forge)
    assert forge.pulls[2].draft
    assert forge.pulls[2].head == "bot/issue-1"
    assert forge.reviewers(2) == ["reviewer"]
    assert forge.labels(2) == ["night shift"]
    assert "cannot ask nobody for a review" in clone.reason(1)

    forge.mark_ready(2)
    clone.configure(github={"pull_requests": {"branch_prefix": "other/"}})
    forge.comment(2, "More")
    assert settle(clone) == OPEN
    assert not forge.pulls[2].draft
    assert forge.read("bot/issue-1", "revised-1.txt")
