"""Approvals, with real commits and commands. The rules alone are in `tests/lifecycle/test_rules_approvals.py`."""

import json

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.operations import control
from subsched_dagster.operations.backlog import put_first
from tests.review.scripts import by_stage, settle, stages
from tests.rig.site import git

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
    assert "looks like a credential" in hub.reason(1)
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
