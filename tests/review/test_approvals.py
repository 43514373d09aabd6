"""An approval covers one change, and only an approval lifts the wait for one."""

import json

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import following, moves, steering
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.operations import control
from subsched_dagster.operations.backlog import put_first
from tests.review.scripts import by_stage, settle, stages
from tests.rig.site import git
from tests.scheduling.boards import board, issue

WORKFLOW = ".github/workflows/ci.yml"
JOB = "  {}:\n" + "".join(f"    same-{number}: x\n" for number in range(8))
JOBS = JOB.format("test") + JOB.format("release")
HUMAN_PLANS = {"workflow": {"mode": "multi-stage", "plan_approval": "human"}}
HELD, OPEN = {"1": "NEEDS_HUMAN"}, {"1": "READY_FOR_REVIEW"}


def add_line(job):
    """The lines around it are the same in both jobs."""
    return f"sed -i '{5 if job == 'test' else 14}a\\    continue-on-error: true' {WORKFLOW}"


def test_no_way_out_of_a_cancellation_approves_a_plan(hub, github):
    by_stage(hub)
    hub.configure(**HUMAN_PLANS)
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    for revive in (
        lambda: hub.cli("uncancel", 1),
        lambda: hub.allow("--issues", 1),
        lambda: put_first(hub.project, ["1"]),
    ):
        hub.cli("cancel", 1)
        revive()
        assert hub.drain() == HELD
    assert stages(hub) == ["planning", "plan_review"]
    hub.cli("approve", 1)
    hub.cli("cancel", 1)
    assert "queued again" in hub.cli("uncancel", 1).out
    assert hub.drain() == OPEN


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        *((code, True) for code in (HoldCode.PROTECTED, HoldCode.PICK, HoldCode.UNTRUSTED, HoldCode.AGENT_ASKED)),
        (HoldCode.GATE_FAILED, False),
    ],
)
@pytest.mark.parametrize("arrives_late", [False, True])
def test_uncancel_brings_back_a_wait_for_a_person_and_retries_a_failure(code, stays, arrives_late):
    if arrives_late:
        cancelled = steering.cancel(issue(1), "by hand").task
        cancelled = moves.escalate(cancelled, code, "why").task
    else:
        cancelled = steering.cancel(moves.escalate(issue(1), code, "why").task, "by hand").task
    assert cancelled.cancelled
    assert steering.uncancel(cancelled, board().settings).task.hold == (
        Hold(code=code, reason="why") if stays else None
    )


def test_a_cancellation_of_the_first_release_hides_no_unapproved_plan():
    task = issue(1, plan="A plan", cancellation="cancelled")
    assert steering.uncancel(task, board(**HUMAN_PLANS).settings).task.hold.code is HoldCode.PLAN_APPROVAL


def test_uncancel_opens_no_pull_request_in_place_of_a_closed_one():
    task = issue(1, stage=Stage.MERGE, pr=PullRequest(number=2, url="u", state="closed", head="h"))
    task = steering.uncancel(steering.cancel(task, "by hand").task, board().settings).task
    assert task.hold.code is HoldCode.PR_CLOSED


def test_closing_and_reopening_a_pull_request_answers_no_question():
    pr = PullRequest(number=2, url="u", state="open", head="h")
    asking = moves.escalate(issue(1, stage=Stage.REVISION, pr=pr), HoldCode.AGENT_ASKED, "Which?").task
    closed = following.pull_request_changed(asking, pr.but(state="closed")).task
    assert closed.hold.code is HoldCode.PR_CLOSED
    assert following.pull_request_changed(closed, pr).task.hold == asking.hold


def test_an_approved_plan_is_made_again_for_another_text():
    task = issue(1, plan="A plan").approving(plan=True)
    assert steering.respecified(task, task.spec.but(labels=("new",))).task.stage is Stage.IMPLEMENTATION
    assert steering.respecified(task, task.spec.but(body="Something else")).task.stage is Stage.PLAN


def test_turning_plan_review_off_skips_no_human_approval():
    settings = board(workflow=HUMAN_PLANS["workflow"] | {"stages": {"plan_review": False}}).settings
    assert staged(issue(1, plan="A plan", stage=Stage.PLAN_REVIEW), settings).stage is Stage.PLAN_REVIEW


def test_an_approved_line_survives_a_rebase_and_not_a_move(hub, github):
    github.commit("main", {WORKFLOW: JOBS})
    move = f"sed -i /continue-on-error/d {WORKFLOW}; {add_line('release')}"
    by_stage(hub, implementation=add_line("test"), revision=f"[ $CALL = 3 ] || {{ {move}; }}")
    hub.configure(execution={"pr_review_enabled": True})
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    hub.cli("approve", 1)
    github.commit("main", {"other.txt": "new"})
    assert hub.drain() == OPEN
    approved = github.tip("subsched/issue-1")
    github.review(2, body="Are you sure?")
    assert settle(hub) == OPEN
    github.review(2, body="Once more")
    assert settle(hub) == HELD
    assert stages(hub) == ["implementation", "pr_review", "revision", "revision", "pr_review"]
    assert github.tip("subsched/issue-1") == approved


def test_an_approval_does_not_cover_a_later_commit_that_is_undone_again(hub, github):
    leak = f"echo ghp_{'a' * 36} > f; git add f; git commit -qm Add; git rm -q f; git commit -qm Remove"
    by_stage(hub, implementation="echo x > AGENTS.md", revision=leak)
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    hub.cli("approve", 1)
    hub.drain()
    github.review(2, body="More")
    assert settle(hub) == HELD
    assert "ghp_" not in git(github.bare, "log", "-p", "subsched/issue-1")


def test_a_command_that_an_agent_queued_is_guarded_like_the_agents_own_work(site):
    added = json.dumps({"tasks": [{"id": "b", "command": "echo x > AGENTS.md"}]})
    site.agent(f"echo '{added}' > .ai/new-tasks.json")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE", "b": "NEEDS_HUMAN"}
    assert "protected AGENTS.md" in site.reason("b")


def test_a_resolve_without_a_note_turns_no_candidate_down(hub, github):
    hub.configure(competition={"winner_selection": "human", "slots": 2})
    github.add_issue("A task", labels=("ai-ready", "ai-compete"))
    hub.allow()
    assert hub.drain() == HELD
    for note in (None, "", " \n"):
        with pytest.raises(SubschedError, match="subsched pick 1"):
            control.resolve(hub.project, "1", note)
    github.comment(1, "/subsched resolve")
    assert settle(hub) == HELD
    assert len(hub.calls(1)) == 2
    assert sum("follow it with what should change" in each.body for each in github.comments(1)) == 1
