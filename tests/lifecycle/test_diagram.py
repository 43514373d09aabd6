"""The table of stages, and what is derived from it."""

from itertools import combinations, pairwise

from subsched_dagster.lifecycle.stages import STAGES, Stage, progress_at, stages_before
from tests.lifecycle.diagram import PAGE, diagram


def test_the_docs_show_the_table():
    assert diagram() in PAGE.read_text(), "run: python -m tests.lifecycle.diagram"


def test_every_stage_has_a_row():
    assert set(STAGES) == set(Stage)


def test_progress_rises_from_stage_to_stage():
    percentages = [progress_at(stage) for stage in STAGES]
    assert percentages == sorted(set(percentages))


def test_leaving_stages_out_of_a_run_keeps_the_others_in_order():
    optional = [stage for stage, row in STAGES.items() if row.optional]
    for left_out in (each for count in range(len(optional) + 1) for each in combinations(optional, count)):
        for earlier, later in pairwise(stage for stage in STAGES if stage not in left_out):
            assert earlier in stages_before(later), left_out


def test_an_asset_does_not_depend_on_what_a_stage_between_them_already_does():
    assert stages_before(Stage.MERGE) == [Stage.PULL_REQUEST]
