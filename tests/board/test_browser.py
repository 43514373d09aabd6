"""The board in a real browser, as wide as a phone and as a desktop."""

import pytest
from playwright.sync_api import expect

from subsched_dagster.runtime.sessions import Sessions
from tests.board.conftest import WIDTHS
from tests.rig.board import serving_board
from tests.rig.site import Site

expect.set_options(timeout=30_000)


@pytest.fixture(params=WIDTHS)
def tab(page, request):
    page.set_viewport_size({"width": request.param, "height": 844})
    page.set_default_timeout(30_000)
    complaints = []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
    yield page
    assert complaints == []


def card(tab, key):
    return tab.locator(f"#ask-app-{key}")


def test_a_person_deals_with_the_morning_and_steers(morning, board, tab):
    said = tab.locator("#said")
    tab.goto(board.url)
    card(tab, "broken").get_by_role("textbox").fill("Half a thought")
    card(tab, "ask").get_by_label("Your answer").focus()
    tab.keyboard.type("Red")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(said).to_contain_text("ask is queued again")
    card(tab, "guarded").get_by_role("button", name="Approve the change").click()
    expect(said).to_contain_text("guarded is approved")
    card(tab, "race").get_by_role("button", name="Pick slot 2").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("1 task needs you")
    expect(card(tab, "broken")).to_be_focused()
    expect(card(tab, "broken").get_by_role("heading")).to_be_in_viewport()
    tab.get_by_role("button", name="Pause app").click()
    expect(tab.locator(".banner", has_text="Paused")).to_be_visible()

    tab.locator("#next-app-third").get_by_role("link").click()
    for label, words in [
        ("Do this first", "ahead of the queue"),
        ("Run only this task", "Only third may run"),
        ("Cancel the task", "third is cancelled"),
        ("Queue it again", "third is queued again"),
        ("Resume", "Resumed app"),
    ]:
        tab.get_by_role("button", name=label).click()
        expect(said).to_contain_text(words)

    tab.get_by_role("link", name="Inbox").click()
    expect(card(tab, "broken").get_by_role("textbox")).to_have_value("Half a thought")
    card(tab, "broken").get_by_role("button", name="Try again").click()
    expect(card(tab, "broken")).to_have_count(0)
    morning.drain()
    expect(tab.get_by_role("heading", level=1)).to_have_text("All done")
    assert "Half a thought" in morning.prompt("broken", 3)
    assert "slot 2" in morning.delivered("race.txt")


def test_an_update_keeps_what_is_typed_and_never_swaps_what_is_approved(morning, board, tab):
    tab.goto(board.url)
    answer = card(tab, "ask").get_by_label("Your answer")
    answer.press_sequentially("Re")
    morning.cli("cancel", "third")
    morning.cli("cancel", "broken")
    expect(card(tab, "broken")).to_have_count(0)
    tab.keyboard.type("d")
    expect(answer).to_have_value("Red")

    card(tab, "guarded").locator("summary", has_text="Send back").click()
    card(tab, "guarded").get_by_role("textbox").fill("Hmm")  # which keeps the card while its task runs again
    morning.cli("resolve", "guarded", "--note", "Again")
    morning.drain()
    expect(card(tab, "guarded")).to_contain_text("on: push 2")
    expect(card(tab, "guarded").get_by_text("This changed while you had it open")).to_be_visible()
    card(tab, "guarded").get_by_role("button", name="Approve the change").click()
    expect(tab.locator("#said")).to_contain_text("has changed since you saw it")
    card(tab, "guarded").get_by_role("button", name="I have read it again").click()
    card(tab, "guarded").get_by_role("button", name="Approve the change").click()
    expect(tab.locator("#said")).to_contain_text("guarded is approved")

    morning.cli("resolve", "ask", "--note", "Blue")
    expect(card(tab, "ask").get_by_text("dealt with elsewhere")).to_be_visible()
    expect(answer).to_have_value("Red")
    card(tab, "ask").get_by_role("button", name="Discard it").click()
    expect(card(tab, "ask")).to_have_count(0)
    board.server.should_exit = True
    expect(tab.get_by_role("alert").filter(has_text="cannot be reached")).to_be_visible()


def test_a_running_task_shows_each_line_as_it_comes(site, board, tab):
    site.agent('echo First; until [ -e "$OUT/go" ]; do sleep 0.1; done; echo "Bash: make"; echo Second; exec sleep 600')
    site.allow_tasks("a")
    tab.goto(board.url)
    with site.stepping():
        expect(tab.locator("#working-app-a")).to_contain_text("Implementation with scripted")
        expect(tab.locator("#working-app-a")).to_contain_text("First")
        tab.locator("#working-app-a").get_by_role("link").click()
        (site.scratch / "go").touch()
        expect(tab.locator("#transcript")).to_contain_text("Second")
        expect(tab.locator("#transcript pre")).to_be_hidden()
        tab.get_by_role("button", name="Cancel the task").click()
        expect(tab.locator("#said")).to_contain_text("a is cancelled")


def test_forms_work_without_scripts(morning, board, page):
    for width, key, label in zip(WIDTHS, ("ask", "guarded"), ("Answer", "Send back to the agent"), strict=True):
        tab = page.context.browser.new_page(java_script_enabled=False, viewport={"width": width, "height": 844})
        tab.goto(board.url)
        if key == "guarded":
            card(tab, key).locator("summary", has_text="Send back").click()
        card(tab, key).get_by_role("textbox").fill("Red")
        card(tab, key).get_by_role("button", name=label).click()
        expect(tab.locator("#said")).to_contain_text(f"{key} is queued again")


def test_a_link_signs_in_and_signing_out_ends_it(site, tab):
    with serving_board(site.home, login=True) as board:
        tab.goto(board.url)
        expect(tab.get_by_role("heading")).to_have_text("Sign in")
        tab.goto(Sessions(site.home).new_link(board.url.removesuffix("/board/")))
        tab.get_by_role("link", name="Sessions").click()
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("alert")).to_contain_text("You are signed out")
        assert Sessions(site.home).listed() == []


@pytest.mark.xdist_group("axe")
def test_every_screen_fits_and_has_no_serious_fault_of_access(morning, board, tab, axe, tmp_path):
    other = Site(tmp_path, name="other")
    other.agent("""echo '{"quota": {"used_percentage": 62}}'; echo '{"result": "capacity"}'""", "tired")
    other.configure(agents={"scripted": None})
    other.allow_tasks({"id": "w" * 64, "description": "W" * 300})
    other.step()
    other.cli("pause")
    (other.root / "subsched.yaml").write_text("nonsense: [")
    for path in ("", "tasks", "graph", "quota", "night", "projects/app/tasks/done", "projects/app/tasks/race", "none"):
        tab.goto(board.url + path)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        tab.evaluate(axe)
        for scheme in ("light", "dark"):
            tab.emulate_media(color_scheme=scheme)
            found = tab.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
            serious = [
                (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
            ]
            assert serious == [], (path, scheme)
