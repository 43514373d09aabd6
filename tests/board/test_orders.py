"""The board's forms, sent as a browser without scripts sends them."""

import pytest

from subsched_dagster.operations.queue_requests import answer_queue_requests
from tests.rig.board import words_of
from tests.rig.site import Site

ASK = "projects/app/tasks/ask"


def said(response, status=200):
    assert response.status_code == status
    return words_of(response.text)


def test_the_forms_finish_the_morning_and_each_says_what_it_changed(morning, board):
    assert "The agent gets your note" in said(board.form("ask/resolve")(note="Red\r\nand white"))
    assert "guarded is approved" in said(board.form("guarded/approve")())
    assert "Slot 2 wins" in said(board.form("race/pick")(slot="2"))
    assert "broken is queued again." in said(board.form("broken/resolve")())
    assert set(morning.drain().values()) == {"COMPLETE"}
    assert "Red\nand white" in morning.prompt("ask", 2)
    assert "All done" in board.text()


def test_an_approval_of_a_diff_that_has_changed_is_refused(morning, board):
    approve, send_back = board.form("guarded/approve"), board.form("guarded/resolve")
    morning.cli("resolve", "guarded", "--note", "Again")
    morning.drain()
    assert "guarded has changed since you saw it" in said(approve(), 409)
    assert "What you typedMy long answer" in said(send_back(note="My long answer"), 409)
    assert morning.status("guarded") == "NEEDS_HUMAN"
    assert "has changed" in said(board.http.post("projects/app/tasks/guarded/approve"), 409)  # it names no state


def test_a_form_that_is_sent_twice_acts_once(morning, board):
    answer = board.form("ask/resolve")
    answer(note="Red")
    assert answer(note="Red").status_code == 409
    assert morning.project.task("ask").notes == ("Red",)


@pytest.mark.parametrize(
    ("ending", "typed", "cause"),
    [
        ("ask/resolve", {"note": " \n"}, "note is empty"),
        ("ask/resolve", {"note": "x" * 20_001}, "longer than 20,000"),
        ("race/pick", {"slot": "9"}, "choose one of 1, 2"),
        ("race/pick", {"slot": "²"}, "choose a slot"),
        ("guarded/resolve", {}, "must say what to change"),
    ],
    ids=range(5),
)
def test_bad_input_names_its_cause_and_changes_nothing(morning, board, ending, typed, cause):
    before = morning.events()
    assert cause in said(board.form(ending)(**typed), 422)
    assert morning.events() == before


def test_cancel_uncancel_and_first(site, board):
    site.allow_tasks("a", "ask")
    cancel = board.form("cancel", ASK)
    assert "goes ahead of the queue" in said(board.form("first", ASK)())
    assert [each.key for each in site.reserve()] == ["ask"]
    assert "ask is cancelled" in said(cancel())  # work that merely goes on does not outdate it
    assert "ask is queued again" in said(board.form("uncancel", ASK)())


def test_pause_and_resume_act_on_their_own_project_and_on_the_pause_that_was_shown(site, board, tmp_path):
    site.allow_tasks("a", "ask")
    (other := Site(tmp_path, name="other")).allow_tasks("b")
    assert "Paused app" in said(board.form("app/pause")())
    assert not other.project.situation().pause
    resume = board.form("app/resume")
    assert "Only ask may run" in said(board.form("app/resume", ASK)(only="ask"))
    assert resume().status_code == 409
    assert "Resumed app" in said(board.form("app/resume")())


def test_a_rest_can_be_ended(tired, board):
    assert "scripted may work again" in said(board.form("clear", "quota")())
    assert tired.status("late") == "READY"


def test_the_daemon_queues_the_issues_that_the_board_asks_for(hub, github, board):
    hub.allow()
    github.add_issue("Not labelled", labels=())
    assert "is not understood" in said(board.form("queue")(note="the nice ones"), 422)
    assert "Waiting for the daemon" in said(board.form("queue")(note="#1"))
    answer_queue_requests(hub.project)
    assert "#1 is READY: no grant selects it" in board.text()
    board.form("queue")(note="#7")
    answer_queue_requests(hub.project)
    assert "Nothing was queued: not an open issue" in board.text()


def test_no_form_leads_elsewhere_grants_or_is_taken_from_another_site(site, board):
    site.allow_tasks("a")
    assert board.form("pause")(back="//elsewhere.invalid/").url.path == "/board/"
    assert board.http.post("projects/app/allow").status_code == 404
    assert board.http.get("projects/app/resume").status_code == 405
    assert board.http.post("projects/app/resume", headers={"Origin": "http://elsewhere.invalid"}).status_code == 403
    assert "Made up" not in board.text("?said=Made up")
