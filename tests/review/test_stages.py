"""Plans and reviews, with a scripted agent. Their limits are in `tests/lifecycle/test_rules_reviews.py`."""

import json
from pathlib import Path

import pytest
from dagster import AssetKey, DagsterInstance

from subsched_dagster import definitions
from subsched_dagster.lifecycle.stages import PASS_STAGES, Stage
from tests.review.scripts import (
    APPROVE,
    MULTI_STAGE,
    REJECT,
    WRITE_A_PLAN,
    by_stage,
    first,
    last_prompt,
    settle,
    stages,
)
from tests.rig.site import git

BRANCH = "subsched/issue-1"


@pytest.fixture
def queued(hub, github):
    by_stage(hub)
    hub.configure(**MULTI_STAGE)
    github.add_issue("A task")
    hub.allow()
    return hub


def test_each_no_goes_back_with_its_reasons_and_each_yes_goes_on(queued, github):
    by_stage(
        queued,
        planning=f"{WRITE_A_PLAN}; touch stray; git add stray; git commit -qm Stray",
        plan_review=first(REJECT, APPROVE),
        implementation=first("touch broken", "git rm -qf broken; touch feature; echo Built it"),
        pr_review="git diff --name-only origin/base...HEAD > $OUT/diff; touch stray; " + first(REJECT, APPROVE),
    )
    queued.configure(verification={"commands": ["test ! -e broken"]})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert stages(queued) == [
        *("planning", "plan_review", "planning", "plan_review", "implementation", "implementation"),
        *("pr_review", "revision", "pr_review"),
    ]
    assert "Mind the gap" in queued.prompt(1, 3)
    assert "Plan 3" in queued.prompt(1, 5)
    assert "Mind the gap" in queued.prompt(1, 8)
    assert github.changed_files(2) == (queued.scratch / "diff").read_text().split() == ["feature", "revised-1.txt"]
    for words in ("Revised it", "## Plan", "Plan 3", "test ! -e broken", "Approved by `scripted`"):
        assert words in github.pulls[2].body
    assert "Mind the gap" in (queued.project.workspace("1").path / ".ai/reviews/1-r1.md").read_text()
    github.merge(2)
    assert settle(queued) == {"1": "COMPLETE"}


@pytest.mark.parametrize("stage", ["plan_review", "pr_review"])
def test_f3_a_review_without_a_verdict_is_no_approval_and_nothing_is_pushed(queued, github, stage):
    by_stage(queued, **{stage: "echo APPROVE, looks good"})
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert stages(queued)[-1] == stage
    assert github.tip(BRANCH) is None


def test_the_reviewer_is_another_agent_where_there_is_one(queued):
    by_stage(queued, "second", 50)
    queued.drain()
    assert queued.calls(1) == ["scripted", "second", "scripted", "second"]


@pytest.mark.parametrize(
    ("stage", "limited", "other"), [("planning", "scripted", "second"), ("pr_review", "second", "scripted")]
)
def test_c6_a_limit_fails_over_in_any_stage(queued, stage, limited, other):
    by_stage(queued, "second", 50)
    by_stage(queued, limited, 100 if limited == "scripted" else 50, **{stage: """echo '{"result": "capacity"}'"""})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert [agent for agent, at in zip(queued.calls(1), stages(queued), strict=True) if at == stage] == [limited, other]


def test_an_approval_survives_a_rebase_that_leaves_the_patch_the_same(queued, github):
    queued.launch(1, *(stage for stage in PASS_STAGES[:-1] if stage is not Stage.REVISION))
    moved = github.commit("main", {"other.txt": "new"})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "rev-parse", f"{BRANCH}^") == moved
    assert stages(queued).count("pr_review") == 1


def execute(job, instance, **options):
    return definitions.pipeline().resolve_job_def(job).execute_in_process(instance=instance, **options)


def test_a_plan_waits_for_a_person_and_then_its_files_count(queued, github):
    queued.configure(workflow={"plan_approval": "human"})
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert "Plan 1" in Path(queued.cli("checkout", 1).out.strip(), ".ai/plans/1.md").read_text()
    queued.cli("resolve", 1, "--note", "Smaller, please")
    queued.drain()
    assert stages(queued) == ["planning", "plan_review"] * 2
    assert dict(queued.project.situation().plan.nodes["1"].writes) == {"planned.txt": 0.9}
    with DagsterInstance.ephemeral() as instance:
        execute("app__approve", instance, run_config={"ops": {"app__approve_task": {"config": {"task": "#1"}}}})
    assert "waits for no approval" in queued.cli("approve", 1, code=1).err
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}


def test_launches_from_the_ui_cannot_skip_the_review_and_each_gate_is_a_check(queued, github):
    queued.configure(verification={"commands": ["true", "test -e README.md"]})

    def launch(*chosen):
        keys = [AssetKey(["app", str(stage)]) for stage in chosen]
        result = execute("app__pass", instance, partition_key="1", asset_selection=keys)
        said = " ".join(entry.user_message for entry in instance.all_logs(result.run_id))
        made = [event.asset_key.path[1] for event in result.get_asset_materialization_events()]
        return made, {each.check_name: each for each in result.get_asset_check_evaluations()}, said

    with DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("app__tasks", ["1"])
        made, checks, _ = launch("plan", "plan_review", "implementation", "verification")
        assert made == ["plan", "plan_review", "implementation", "verification"]
        assert checks.keys() == {"verdict", "evidence", "gate", "gate_1_true", "gate_2_test_e_README_md"}
        made, _, said = launch("pull_request")
        assert made == []
        assert github.tip(BRANCH) is None
        assert "has not been reviewed yet" in said
        by_stage(queued, pr_review=first(REJECT, APPROVE))
        made, checks, _ = launch("pr_review", "pull_request")
        assert made == []
        assert checks["verdict"].passed is False
        assert checks["verdict"].metadata["findings"].value == "- Mind the gap"
        assert "ahead of the queue" in launch(*PASS_STAGES)[2]
        made, checks, _ = launch("revision", "verification", "pr_review", "pull_request")
        assert made[-1] == "pull_request"
        assert checks["protected_paths"].passed
    assert json.loads(queued.cli("status", "--json").out)["tasks"][0]["pr"] == 2
    assert "Mind the gap" in last_prompt(queued)
