"""The table of stages, and what is derived from it."""

import pytest

from subsched_dagster.lifecycle.stages import STAGES, Stage, progress_at, stages_before
from tests.lifecycle.diagram import PAGE, diagram


def test_the_docs_show_the_table():
    assert diagram() in PAGE.read_text(), "run: python -m tests.lifecycle.diagram"


def test_every_stage_has_a_row():
    assert set(STAGES) == set(Stage)


def test_progress_rises_from_stage_to_stage():
    percentages = [progress_at(stage) for stage in STAGES]
    assert percentages == sorted(set(percentages))


@pytest.mark.parametrize(
    ("stage", "before"),
    [
        ("plan", []),
        ("implementation", ["plan", "plan_review"]),
        ("verification", ["implementation", "revision"]),
        ("pull_request", ["verification", "pr_review"]),
        ("merge", ["pull_request"]),
    ],
)
def test_leaving_a_stage_out_of_a_run_keeps_the_others_in_order(stage, before):
    assert stages_before(Stage(stage)) == before
