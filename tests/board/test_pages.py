"""What the pages say. test_browser.py looks at them."""

import re
import shutil

import pytest

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.switches import put_stopped_sensors
from subsched_dagster.store.outages import record_outage
from tests.evidence.conftest import NEW_CODE, NEW_TEST, as_script
from tests.review.scripts import by_stage, settle
from tests.rig.board import words_of
from tests.rig.libraries import PYTEST, PYTHON, PYTHON_BUG
from tests.rig.scripts import ask, reply
from tests.rig.site import Site, git

PAGES = ("", "tasks", "graph", "quota", "night", "sessions")
HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(1)> ![x](http://x.invalid/a.png) [y](javascript:alert(1))"


def cards(board):
    return re.findall(r'<article class="card ask[^"]*" id="ask-([^"]+)"', board.html())


def test_a_home_without_projects_says_how_to_begin(site, board):
    assert "Nothing is queued yet" in board.text()
    assert all(board.html(page) for page in PAGES)


def test_the_morning_is_ordered_by_the_work_held_up_and_each_card_has_its_grounds(morning, board):
    assert cards(board)[:2] == ["app-ask", "app-guarded"]
    text = board.text()
    assert "4 tasks need you" in text
    assert "Holds up 2 tasks: second, third" in text
    assert "<strong>colour</strong>" in board.html()
    assert "protected new file +1 −0 1 +on: push 1" in text  # noqa: RUF001
    assert "made by slot 2" in text
    assert "expected 4, got 5" in text
    assert morning.reason("third")[1:] in text


def test_a_tasks_page_has_its_passes_its_transcript_and_its_change(morning, board):
    page = board.text("projects/app/tasks/done")
    assert "2 tool calls Bash: ls -l" in page
    assert "I know what to do." in page
    assert "file-done.txt" in page
    failed = board.html("projects/app/tasks/broken")
    assert len(set(re.findall('href="/runs/([^"]+)"', failed))) == 2
    assert "Ran sh -c" in words_of(failed)
    morning.cli("pick", "race", 2)
    assert "Slot 2 scripted winner" in board.text("projects/app/tasks/race")


def test_the_graph_the_list_and_the_report_lead_to_each_task(morning, board):
    assert "Critical path: ask → second" in board.text("graph")
    assert board.html("graph").count('class="edge') == 3
    assert "Sweep the yard" not in board.text("tasks?state=Blocked")
    assert "Sweep the yard" in board.text("tasks?q=YARD")
    assert 'href="/board/projects/app/tasks/done"' in board.html("night").partition("<article")[2]
    assert "app__wave_0,global@global:app__wave_1" in board.http.get("lineage").history[0].headers["location"]


def test_quota_is_plotted_with_its_reset_and_the_eta_counts_it(tired, board):
    page = board.html("quota")
    assert re.search(r'<polyline class="five-hour" points="[\d.]+,38 ', page)
    assert '<line class="reset"' in page
    assert "ETA" not in board.text()  # as no daemon runs
    Daemon(tired.home, tired.project.store).note_tick("app")
    assert "in 2 h 30 min" in board.text()


def test_a_cancelled_task_that_others_need_is_asked_about(morning, board):
    morning.cli("cancel", "ask")
    morning.cli("cancel", "broken")
    assert "Holds up 2 tasks: second, third This changed" in board.text()
    assert "ask-app-broken" not in board.html()
    board.form("ask/uncancel")()
    assert morning.status("ask") == "NEEDS_HUMAN"


def test_a_finished_competition_shows_the_winners_transcript(morning, board):
    for log in morning.project.folder.glob("logs/race/*-slot-*.log"):
        log.write_text(f"Written in {log.stem}\n")
    next(morning.project.folder.glob("logs/race/*-slot-1.log")).touch()
    morning.cli("pick", "race", 2)
    morning.drain()
    assert "Written in 0001-implementation-slot-2" in board.text("projects/app/tasks/race")


def test_pull_requests_are_in_the_order_of_their_stack_and_a_doubtful_one_says_why(hub, github, board):
    github.commit("main", PYTHON)
    cheat = as_script(PYTHON_BUG, ("tests/test_verify.py", None))
    hub.agent(f"case $SUBSCHED_TASK in 2) {as_script(NEW_CODE, NEW_TEST)};; 1) [ $CALL = 2 ] || {{ {cheat}; }};; esac")
    hub.configure(verification={"commands": [PYTEST]}, dependencies={"start": "stacked", "extra": {"1": ["2"]}})
    github.add_issue("Cheat")
    github.add_issue("Join")
    hub.allow()
    hub.drain()
    settle(hub)
    first, second = map(words_of, re.findall(r'(?s)<li id="pull-.*?</li>', board.html()))
    assert first.startswith("#2 Join proven CI ")
    assert "in 2 files" in first
    assert "Look twice" not in first
    assert "draft after #2 Look twice:" in second
    assert "weakened" in second


def test_a_plan_and_an_outsiders_text_are_shown_whole(hub, github, board):
    by_stage(hub)
    hub.configure(workflow={"mode": "multi-stage", "plan_approval": "human"})
    github.add_issue("Plan it")
    github.add_issue("From outside", "Innocent <!-- and hidden --> \u200b", author="stranger", labelled_by="stranger")
    hub.allow()
    hub.drain()
    assert "Plan 1 Files planned.txt" in board.text()
    assert r"Innocent <!-- and hidden --> \u200b" in board.text()


def test_a_cycle_is_one_card(hub, github, board):
    for title in "ABC":
        github.add_issue(title)
    hub.configure(dependencies={"extra": {"1": ["2"], "2": ["1"], "3": ["2"]}})
    hub.allow()
    assert cards(board) == ["app-1"]
    assert "Holds up 2 tasks" in board.text()


def test_no_text_of_an_issue_or_an_agent_becomes_markup(site, board):
    change = f"mkdir .claude; echo '{HOSTILE}' | tee '.claude/<b>.html'; {reply(result='pass', summary=HOSTILE)}"
    site.agent(f"if [ $SUBSCHED_TASK = a ]; then {ask(HOSTILE)}; else {change}; fi")
    site.allow_tasks({"id": "a", "description": HOSTILE}, {"id": "b", "description": HOSTILE})
    site.drain()
    for path in (*PAGES[:3], "night", "projects/app/tasks/a", "projects/app/tasks/b", f"tasks?q={HOSTILE}"):
        response = board.http.get(path)
        content = response.text.partition("<main")[2]
        assert "&lt;script&gt;" in content
        assert not re.search('<(script|img|b)[ >]|href="javascript', content)
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_every_kind_of_changed_file_is_named(site, board):
    site.commit({"mode.sh": "a\n", "gone.txt": "a\n", "link": "a\n", "dos.txt": "a\r\nb"})
    site.agent(
        r"""chmod +x mode.sh; rm gone.txt link; ln -s README.md link; : > empty; printf 'a\0b' > binary
        printf 'a\n-- b\f\342\200\256c\377' > dos.txt; echo x > 'with space é.py'; echo x > "$(printf 'tab\t"quote')"
        seq 400 > long.txt; head -c 1200000 /dev/zero | tr '\0' x > wide.txt; echo x > subsched.yaml"""
    )
    site.allow_tasks("a")
    site.drain()
    text = board.text("projects/app/tasks/a")
    assert "1 file not shown here: wide.txt" in text
    assert "2 files not shown here: long.txt, wide.txt" in board.text()
    assert text.index("subsched.yaml protected") < text.index("binary new file binary, so not shown")
    for shown in (
        "new mode 100755",
        "gone.txt deleted file",
        "new file mode 120000",
        "empty new file",
        "with space é.py",
    ):
        assert shown in text
    assert r"a\r" in text
    assert r"-- b\x0c\u202ec\udcff" in text


def dead_login(site):
    with site.project.store.write() as ledger:
        ledger.refuse("app", "scripted", Cooldown(state=AgentState.AUTH_ERROR, reason="the token has expired"))


@pytest.mark.parametrize(
    ("trouble", "title", "cure"),
    [
        (lambda site: site.cli("pause"), "Paused.", "Resume when"),
        (lambda site: (site.root / "subsched.yaml").write_text("agnets: 1"), "settings are broken", "agnets"),
        (lambda site: record_outage(site.project.store, "app", Outage(FORGE, "GitHub says 502")), "502", "doctor"),
        (dead_login, "scripted cannot work", "subsched login scripted"),
        (lambda site: site.cli("allow", "--revoke"), "No grant", "subsched allow --allow-native --manifest FILE"),
        (
            lambda site: put_stopped_sensors(site.project.store, "app", ("dispatch",)),
            "dispatch is turned off",
            "Automation",
        ),
    ],
)
def test_a_trouble_is_a_banner_with_its_cure_and_the_tasks_stay(site, board, trouble, title, cure):
    def banners():
        return words_of(re.search('(?s)<div id="banners">(.*)<div id="content">', board.html())[1])

    site.allow_tasks({"id": "a", "description": "Still here"})
    assert banners().startswith("The daemon is not running.")
    assert title not in banners()
    trouble(site)
    assert title in banners()
    assert cure in banners()
    assert "Still here" in board.text()


def test_it_needs_no_checkout_and_shows_every_project(morning, board, tmp_path):
    (other := Site(tmp_path, name="other")).allow_tasks({"id": "b", "description": "Elsewhere"})
    assert git(other.root, "status", "--short") == "?? subsched.yaml"
    shutil.rmtree(morning.root)
    assert "on: push 1" in board.text()
    assert "settings are broken" not in board.text()
    assert "other b Elsewhere" in board.text()
    assert "Elsewhere" not in board.text("?project=app")


@pytest.mark.parametrize("path", ["nothing", "projects/none/tasks/a", "projects/app/tasks/none", "?project=none"])
def test_an_unknown_address_is_a_page_that_leads_back(site, board, path):
    site.allow_tasks("a")
    assert (response := board.http.get(path)).status_code == 404
    assert "Back to the board" in response.text
