"""The board's part in a merge: its buttons, the trial's findings, and the banner of a red base."""

from playwright.sync_api import expect

from tests.rig.board import words_of
from tests.train.night import allow_merging, merged, open_pulls, run_trial, settle


def test_the_button_needs_the_grant_and_the_heads_that_it_showed(hub, github, board):
    open_pulls(hub, 3, clashes={3: 1})
    run_trial(hub)
    assert "#3 clashes with #1 (Feature 1)" in board.text()
    assert '/merge"' not in board.html()
    allow_merging(hub, "never")
    assert "Merge the 2 that raise no doubt" in board.text()
    old = board.form("/merge")
    hub.allow()
    assert "the board cannot give one" in words_of(old().text)
    allow_merging(hub, "never")
    github.commit("subsched/issue-2", {"more": "x"})
    hub.poll()
    assert "#2 has changed since you saw it" in words_of(old().text)
    hub.drain()
    assert merged(hub) == []


def test_a_person_merges_from_a_phone_and_reverts_what_turns_the_base_red(hub, github, board, page):
    open_pulls(hub, 2)
    allow_merging(hub, "never")
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(board.url)
    page.get_by_role("button", name="Merge all 2").click()
    expect(page.locator("#said")).to_contain_text("Asked to merge #1 at", timeout=30_000)
    hub.drain()
    assert merged(hub) == [1, 2]
    github.check("main", "deploy", log="It broke")
    hub.poll()
    page.get_by_role("button", name="Open a revert of #1, #2").click()
    expect(page.locator("#said")).to_contain_text("Asked the daemon", timeout=30_000)
    settle(hub)
    expect(page.get_by_role("link", name="Review the revert")).to_be_visible(timeout=30_000)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert github.changed_files(max(github.pulls)) == ["file-1.txt", "file-2.txt"]
    page.get_by_role("button", name="Resume merging").click()
    expect(page.locator(".banner.is-merging")).to_have_count(0, timeout=30_000)
