"""The pure rules: when a verdict sends work back, which candidate it lets win, and how it is written."""

from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from subsched_dagster.config.settings import Settings
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.runs import Test as Case
from subsched_dagster.forges.shared import description
from subsched_dagster.lifecycle import working
from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.evidence import Counts, Evidence
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task

COUNTS = Counts(commit="c", passed=1, total=1)
STRICT = Settings.model_validate({"verification": {"require_proof": True}})
TASK = Task(project="app", key="1", spec=Spec(source="issue", title="A task"), stage=Stage.VERIFICATION).at(head="h")


def evidence(verdict):
    return Evidence(verdict=verdict, base=COUNTS, head=COUNTS, changes_code=True)


@pytest.mark.parametrize(
    ("verdicts", "sent_back"),
    [
        ("weakened weakened weakened", [True, False, False]),
        ("weakened proven weakened", [True, False, True]),
        ("unproven unproven", [True, False]),
        ("weakened unproven weakened unproven", [True, True, False, False]),
        ("changed proven unknown", [False, False, False]),
    ],
)
def test_a_verdict_sends_work_back_once(verdicts, sent_back):
    task, events = TASK, []
    for number, verdict in enumerate(verdicts.split()):
        move = working.gate_passed(task.at(verified=None).but(evidence=evidence(verdict)), f"patch {number}", STRICT)
        task, events = move.task, [*events, move.event]
    assert [event == "sent_back" for event in events] == sent_back


@pytest.mark.parametrize("strategy", ["first_success", "test_pass_rate", "lint_score", "voting", "llm_review"])
@pytest.mark.parametrize("honest", ["unproven", "changed", "failed"])
def test_a_weakened_candidate_never_beats_an_honest_one(strategy, honest):
    assert choice(strategy, ("weakened", 1), (honest, 0)) == 2


def test_proof_breaks_a_tie_but_does_not_outweigh_a_score():
    assert choice("lint_score", ("changed", 1), ("unproven", 1), ("proven", 1)) == 3
    assert choice("lint_score", ("changed", 2), ("proven", 1)) == 1


def choice(strategy, *entries):
    candidates = tuple(
        Candidate(
            slot=slot,
            state="succeeded",
            passes_gate=verdict != "failed",
            evidence=evidence(verdict),
            score=score,
            finished_at=datetime(2026, 1, slot, tzinfo=UTC),
        )
        for slot, (verdict, score) in enumerate(entries, 1)
    )
    return Contest(strategy=strategy, base_name="main", base="b", candidates=candidates).choice()[0].slot


def test_a_tests_name_stays_text_and_many_are_cut_short():
    name = "`<img src=x> [a](http://x.invalid) @someone fixes #7\n# Heading s3cret"
    tests = [Case("a.js", "", name), *(Case("b.js", "", f"n{number}" * 200) for number in range(5000))]
    found = Evidence.of(about("steered", tests, files=name), COUNTS, COUNTS)
    task = TASK.but(evidence=found.for_storing(lambda text: text.replace("s3cret", "")))
    text = description.parts(task, Settings(), "")["verdict"]
    html = MarkdownIt().render(text)
    assert not [each for each in ("<img", "<a ", "<h1", "@someone", "fixes #7", "s3cret") if each in html]
    assert "and 4996 more" in text
    assert len(task.model_dump_json()) < 30_000


def test_a_pull_request_that_1_0_0_wrote_gains_the_verdict_on_top():
    written = description.parts(TASK, Settings(), "stat")
    del written["verdict"]
    new = description.parts(TASK.but(evidence=evidence("proven")), Settings(), "stat")
    assert description.updated(description.body(written), written, new) == description.body(new)
