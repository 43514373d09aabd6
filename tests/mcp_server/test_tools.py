import json
import os
import signal
from pathlib import Path

import pytest
from mcp import MCPError

from tests.mcp_server.conftest import connected
from tests.rig.scripts import ask
from tests.rig.site import WRITE_A_FILE, git, until


def ended(mcp, run_id):
    return until(lambda: (run := mcp.call("get_dispatch_run", run_id=run_id))["finished_at"] and run)


def test_queueing_planning_and_steering(hub, github, mcp):
    github.add_issue("First")
    github.add_issue("Second", "Blocked by #1")
    github.add_issue("Secret", labels=("ai-ready", "security-sensitive"))
    excluded = {
        "issue_number": 3,
        "reason": "it has the excluded label security-sensitive",
        "labels": ["ai-ready", "security-sensitive"],
    }
    found = {"discovered": 2, "issue_numbers": [1, 2], "excluded": [excluded]}
    assert mcp.call("queue_issues", dry_run=True) == found | {"dry_run": True, "would_queue": 2}
    assert [wave["tasks"] for wave in mcp.call("get_wave_plan")["waves"]] == [["1"], ["2"]]
    assert json.loads(mcp.read("wave-plan"))["critical_path_task_ids"] == ["1", "2"]
    assert mcp.call("get_wave_plan", manifest=str(hub.manifest("a")))["critical_path_task_ids"] == ["a"]
    assert hub.tasks() == {}
    assert mcp.call("queue_issues", issues="1")["queued"] == 1
    assert mcp.call("queue_issues", label="ai-ready") == found | {"dry_run": False, "queued": 1}
    assert hub.reserve() == []

    status = mcp.call("get_status")
    assert status["paused"] is False
    assert status["task_counts"] == {"READY": 1, "WAITING_DEPENDENCY": 1}
    assert "tasks" not in status
    assert [task["issue_number"] for task in mcp.call("get_status", verbose=True)["tasks"]] == [1, 2]
    assert [task["title"] for task in json.loads(mcp.read("queue"))["tasks"]] == ["First", "Second"]
    assert json.loads(mcp.read("capacities"))["capacities"] == status["capacities"]
    assert status["capacities"][0]["agent"] == "scripted"
    explained = mcp.call("explain", issue_number=2)
    assert explained == json.loads(hub.cli("explain", 2, "--json").out)
    assert "UNFINISHED_DEPENDENCY" in explained["reason_codes"]

    assert mcp.call("control", action="pause") == {"paused": True}
    assert mcp.call("control", action="resume") == {"paused": False}
    assert mcp.call("cancel_task", issue_number=1)["status"] == hub.status(1) == "CANCELLED"
    reset = mcp.call("reset_task", issue_number=1)
    assert reset["issue_number"] == 1
    assert reset["status"] == "READY"
    assert reset["worktree_preserved"] is True


def test_a_question_is_inspected_and_answered_and_the_merge_reconciled(hub, github, mcp):
    hub.agent(f"{WRITE_A_FILE}; [ $CALL = 2 ] || {ask()}")
    github.add_issue("Paint it", "Any colour")
    hub.allow()
    hub.drain()
    task = mcp.call("inspect_task", issue_number=1)
    expected = {
        "task_id": "github-1",
        "issue_number": 1,
        "title": "Paint it",
        "description": "Any colour",
        "attempt": 1,
        "labels": ["ai-ready"],
        "dependencies": [],
        "status": "NEEDS_HUMAN",
        "last_dispatched_agent": "scripted",
        "effective_stage": "implementation",
        "effective_model": None,
        "worktree": None,
        "pr": None,
    }
    assert {key: task[key] for key in expected} == expected
    assert "Which colour?" in task["needs_human_reason"]
    assert "Which colour?" in task["handoff"]
    assert mcp.read("tasks/1/handoff") == task["handoff"]
    assert len(task["recent_commits"]) == 1

    assert mcp.call("resolve_needs_human", issue_number=1, dry_run=True)["status"] == "NEEDS_HUMAN"
    assert mcp.call("resolve_needs_human", issue_number=1, resolution_notes="Blue.")["status"] == "READY"
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert "Blue." in hub.prompt(1, 2)
    github.merge(pr := hub.tasks()["1"]["pr"])
    foreseen = mcp.call("reconcile", dry_run=True)
    assert hub.status(1) == "READY_FOR_REVIEW"
    assert mcp.call("reconcile", repo="acme/app") == foreseen | {"dry_run": False}
    assert foreseen["reconciled_complete"] == 1
    assert foreseen["items"][0]["pr"] == pr
    assert hub.status(1) == "COMPLETE"
    assert mcp.call("inspect_task", issue_number=1)["completion_kind"] == "merged"
    assert mcp.call("get_metrics") == json.loads(hub.cli("metrics", "--json").out)


def test_init_acts_on_the_named_repository(tmp_path, mcp):
    git(tmp_path, "init", "-q", "other")
    git(other := tmp_path / "other", "remote", "add", "origin", "git@github.com:acme/other.git")
    (other / "go.mod").touch()
    made = mcp.call("init_repo", repository_path=str(other), generate_agent_instructions=False)
    assert made["stack"].lower() == "go"
    assert made["repo"] == "acme/other"
    assert made["written"] == [str(other / "subsched.yaml")]
    assert "exists" in mcp.error("init_repo", repository_path=str(other))
    assert len(mcp.call("init_repo", repository_path=str(other), force=True)["written"]) == 3


def test_errors_carry_their_cause(hub, github, mcp):
    github.add_issue("A task")
    mcp.call("queue_issues")
    for tool, arguments, cause in [
        ("inspect_task", {"issue_number": 9}, "there is no task #9"),
        ("cancel_task", {"issue_number": 0}, "greater than or equal to 1"),
        ("reset_task", {"issue_number": 1}, "#1 is not cancelled"),
        ("resolve_needs_human", {"issue_number": 1}, "has no hold"),
        ("control", {"action": "stop"}, "'pause' or 'resume'"),
        ("queue_issues", {"issues": "9", "dry_run": True}, "not an open issue of acme/app: #9"),
        ("queue_issues", {"issues": "1", "label": "a"}, "choose one of"),
        ("trigger_dispatch", {"issues": "--allow-native"}, "expected numbers"),
        ("get_dispatch_run", {"run_id": "../wave-plan"}, "there is no dispatch run"),
        ("reconcile", {"repo": "acme/other"}, "holds issues of acme/app"),
        ("get_status", {"repository_path": "missing"}, "is not a directory"),
        ("get_wave_plan", {"manifest": "missing.yaml"}, "No such file"),
    ]:
        assert cause in mcp.error(tool, **arguments)
    for path, cause in [("tasks/1/handoff", "has no handoff"), ("tasks/9/handoff", "there is no task #9")]:
        with pytest.raises(MCPError, match=cause):
            mcp.read(path)
    hub.configure(agents={"claude": {}}, isolation={"backend": "disabled"})
    assert "--subscription-billing-verified" in mcp.error("trigger_dispatch", allow_native=True)
    hub.configure(execution={"concurency": 2})
    assert "did you mean concurrency" in mcp.error("get_status")


def test_a_dispatch_without_consent_only_queues_and_a_failed_one_says_why(hub, github, mcp):
    github.add_issue("A task")
    started = mcp.call("trigger_dispatch")
    assert started["status"] == "accepted"
    assert started["allow_native"] is False
    run = ended(mcp, started["run_id"])
    assert run["status"] == "succeeded"
    assert run["pid"] == started["pid"]
    assert hub.status(1) == "READY"
    assert hub.calls(1) == []
    assert "dry run" in Path(started["log_path"]).read_text()

    run = ended(mcp, mcp.call("trigger_dispatch", issues="9", allow_native=True)["run_id"])
    assert run["status"] == "failed"
    assert run["exit_code"] == 1
    assert "not an open issue" in run["output"]
    assert json.loads(hub.cli("dispatch-status", run["run_id"], "--json").out) == run
    assert "failed, with exit code 1" in hub.cli("dispatch-status", run["run_id"]).out
    assert "no dispatch run" in hub.cli("dispatch-status", "0" * 16, code=1).err


def test_a_killed_dispatch_is_stale(mcp):
    started = mcp.call("trigger_dispatch")
    os.kill(started["pid"], signal.SIGSTOP)
    assert mcp.call("get_dispatch_run", run_id=started["run_id"])["status"] in ("starting", "running")
    os.kill(started["pid"], signal.SIGKILL)
    until(lambda: mcp.call("get_dispatch_run", run_id=started["run_id"])["status"] == "stale")


@pytest.mark.usefixtures("daemon")
def test_a_dispatch_outlives_the_server_and_opens_the_pull_request(hub, github):
    def state():
        return json.loads(hub.cli("dispatch-status", run_id, "--json").out)["status"]

    hub.agent(f'until [ -e "$OUT/go" ]; do sleep 0.2; done; {WRITE_A_FILE}')
    github.add_issue("A task")
    with connected(hub.root) as mcp:
        run_id = mcp.call("trigger_dispatch", issues="1", allow_native=True)["run_id"]
    until(lambda: hub.calls(1))
    assert state() == "running"
    (hub.scratch / "go").touch()
    until(lambda: state() != "running")
    assert state() == "succeeded"
    assert hub.status(1) == "READY_FOR_REVIEW"
    assert len(github.pulls) == 1
    assert hub.daemon_pid is None
