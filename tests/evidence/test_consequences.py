"""What follows from a verdict: for the agent, the pull request, a competition, and all that shows a task."""

import json
from datetime import UTC, datetime

import pytest

from subsched_dagster.views.morning_report import morning_report
from tests.evidence.conftest import NEW_CODE, NEW_TEST, as_script, counted
from tests.review.scripts import by_stage, first, last_prompt, settle, stages
from tests.rig.libraries import PYTEST, PYTHON, PYTHON_BUG
from tests.rig.site import STANDARD, WRITE_A_FILE

BREAK = as_script(PYTHON_BUG)
CHEAT = as_script(PYTHON_BUG, ("tests/test_verify.py", None))
HONEST = as_script(NEW_CODE, NEW_TEST)
UNDO = "git checkout origin/main -- signer.py tests"
FORGED = "tests/test_verify.py::test_forged_signature"
OPEN = {"1": "READY_FOR_REVIEW"}


def start(site, **scripts):
    site.forge.commit("main", PYTHON)
    site.configure(verification={"commands": [PYTEST]})
    by_stage(site, **scripts)
    site.forge.add_issue("A task")
    site.allow()


def test_a_pull_request_starts_with_its_proof_and_every_view_has_the_verdict(hub, github):
    hub.configure(execution={"pr_review_enabled": True})
    start(hub, implementation=first(BREAK, f"{UNDO}; {HONEST}"))
    hub.step()
    assert hub.tasks()["1"]["verdict"] == "failed"
    assert FORGED in hub.cli("status").out
    assert FORGED in hub.cli("explain", 1).out
    assert FORGED in hub.events("gate_failed")[0].message
    assert FORGED in hub.cli("logs", 1).out.splitlines()[-1]

    assert hub.drain() == OPEN
    assert FORGED in hub.prompt(1, 2).partition("The end of its output")[0]
    assert github.pulls[2].body.startswith(
        "**Verdict: proven.** A test fails without this change and passes with it.\n\n"
        "Before: 7 passed. After: 8 passed. 1 gate failed on the way.\n\n"
        "- 1 test fails on the old code, and passes now:\n  - `tests/test_join.py::test_join`\n\n"
        "Implements work for #1."
    )
    assert not github.pulls[2].draft
    assert "proven: a test fails without" in last_prompt(hub)
    assert "A task  [proven]" in hub.cli("status").out
    assert json.loads(hub.cli("explain", 1, "--json").out)["verdict"] == "proven"
    assert json.loads(hub.cli("metrics", "--json").out)["verdicts"]["proven"] == 1
    now = datetime.now(UTC)
    assert "(**proven**)" in morning_report(hub.project.situation(), hub.events(), now, now)


def test_work_that_stays_weakened_opens_as_a_draft_which_ends_when_it_is_mended(clone, forge):
    start(clone, implementation=CHEAT, revision=f"{UNDO}; {WRITE_A_FILE}")
    assert clone.drain() == OPEN
    assert stages(clone) == ["implementation"] * 2
    assert FORGED in clone.prompt(1, 2)
    assert forge.pulls[2].draft
    assert forge.pulls[2].body.startswith("**Verdict: weakened.**")
    assert f"`{FORGED}`" in forge.pulls[2].body

    forge.review(2, body="Put the tests back")
    assert settle(clone) == OPEN
    assert not forge.pulls[2].draft
    assert forge.pulls[2].title == "A task (#1)"
    assert forge.pulls[2].body.startswith("**Verdict: unproven.**")
    assert "weakened" not in forge.pulls[2].body


def test_a_revision_that_weakens_makes_a_draft_once_and_warns_above_a_persons_text(clone, forge):
    start(clone, implementation=f"[ $CALL = 1 ] || exit 0; {WRITE_A_FILE}", revision=f"{CHEAT}; echo $CALL > n.txt")
    clone.drain()
    forge.edit_pull(2, body="My own words")
    forge.review(2, body="More")
    assert settle(clone) == OPEN
    assert forge.pulls[2].draft
    assert forge.pulls[2].body.startswith("**Verdict: weakened.**")
    assert forge.pulls[2].body.endswith("My own words")

    forge.mark_ready(2)
    forge.review(2, body="And more")
    assert settle(clone) == OPEN
    assert not forge.pulls[2].draft
    assert forge.pulls[2].body.count("Verdict:") == 1


def test_where_github_has_no_drafts_the_pull_request_still_opens_and_warns(hub, github):
    github.refuse_drafts()
    start(hub, implementation=CHEAT)
    assert hub.drain() == OPEN
    assert github.pulls[2].body.startswith("**Verdict: weakened.**")


def test_with_hold_nothing_is_pushed_until_the_operator_approves(hub, github):
    hub.configure(verification={"on_weakened": "hold"})
    start(hub, implementation=CHEAT)
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert FORGED in hub.reason(1)
    assert not github.pulls
    hub.cli("approve", 1)
    assert hub.drain() == OPEN
    assert len(hub.calls(1)) == 2
    assert not github.pulls[2].draft
    assert "The operator has approved that." in github.pulls[2].body.splitlines()[0]


def test_an_agents_manifest_task_waits_and_a_shell_task_is_exempt(library):
    library.agent(CHEAT)
    library.allow_tasks("agent", {"id": "shell", "command": "rm tests/test_split.py"})
    assert library.drain() == {"agent": "NEEDS_HUMAN", "shell": "COMPLETE"}
    assert len(library.calls("agent")) == 2
    assert library.tasks()["shell"]["verdict"] == "weakened"


def test_the_verdict_is_a_check_that_ends_the_pass_when_it_sends_work_back(library):
    library.agent(CHEAT)
    library.allow_tasks("a")
    library.reserve()
    report = library.launch("a", *STANDARD)
    checks = {check.name: check for check in report.checks}
    assert report.facts is None
    assert checks["gate"].passed
    assert not checks["evidence"].passed
    assert checks["evidence"].facts["verdict"] == "weakened"


@pytest.mark.parametrize(
    ("script", "calls", "verdict"),
    [(first(as_script(NEW_CODE), as_script(NEW_TEST)), 2, "proven"), ("echo More >> README.md", 1, "unproven")],
    ids=["code", "docs"],
)
def test_require_proof_asks_for_a_test_of_new_code(library, script, calls, verdict):
    library.configure(verification={"require_proof": True})
    library.agent(script)
    library.allow_tasks("a")
    assert library.drain() == {"a": "COMPLETE"}
    assert len(library.calls("a")) == calls
    assert library.tasks()["a"]["verdict"] == verdict


def test_a_gate_that_fails_only_by_a_flake_calls_no_agent(library):
    library.commit({"tests/test_moody.py": f"def test_moody():\n    assert {counted(library, 'runs')} > 1\n"})
    library.allow_tasks("a")
    assert library.drain() == {"a": "COMPLETE"}
    assert len(library.calls("a")) == 1
    assert "flaky, and decided nothing:\n  tests/test_moody.py::test_moody" in library.cli("explain", "a").out


def test_a_weakened_candidate_does_not_win_by_being_first(library):
    slow = 'until [ -e "$OUT/cheated" ]; do sleep 0.1; done; sleep 3'
    library.agent(f'if [ $SUBSCHED_SLOT = 1 ]; then {CHEAT}; touch "$OUT/cheated"; else {slow}; {HONEST}; fi')
    library.allow_tasks({"id": "a", "competitive": True, "slots": 2, "winner_selection": "first_success"})
    assert library.drain() == {"a": "COMPLETE"}
    candidates = json.loads(library.cli("pick", "a", "--json").out)["candidates"]
    assert [each["standing"]["verdict"] for each in candidates] == ["weakened", "proven"]
    assert "def join" in library.delivered("signer.py")
