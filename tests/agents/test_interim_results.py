"""A result counts only when no work follows it."""

import json

import pytest

from tests.agents.test_recordings import Heard, agent

RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}
NEW_TURN = {"type": "system", "subtype": "init"}
HELPER_EDITS = {"type": "assistant", "parent_tool_use_id": "u1", "message": {"content": []}}
ENDED = {"type": "system", "subtype": "task_notification", "task_id": "t1", "status": "completed"}


def running(*kinds, **more):
    tasks = [{"task_id": "t1", "task_type": kind, **more} for kind in kinds]
    return {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}


def started(kind, **more):
    return {"type": "system", "subtype": "task_started", "task_id": "t1", "task_type": kind, **more}


@pytest.mark.parametrize(
    "lines",
    [
        [running("local_agent"), RESULT],
        [running("local_workflow"), RESULT],
        [started("local_agent"), RESULT],
        [running("local_agent"), RESULT, ENDED, running()],
        [RESULT, HELPER_EDITS],
        [running("local_bash"), RESULT, running(), NEW_TURN],
    ],
)
def test_claudes_interim_result_is_no_pass(lines):
    claude = agent("claude")
    assert Heard(claude, map(json.dumps, lines), code=0).outcome.verdict == "failure"
    assert not claude.finished


@pytest.mark.parametrize(
    "lines",
    [
        [running("local_agent"), RESULT, HELPER_EDITS, running(), NEW_TURN, RESULT],
        [started("local_agent"), ENDED, RESULT],
        [started("local_agent", is_backgrounded=False), RESULT],
        [running("local_agent", ambient=True), RESULT],
        [started("local_bash"), running("local_bash"), RESULT],
    ],
)
def test_claudes_final_result_is_a_pass_though_a_server_runs(lines):
    claude = agent("claude")
    assert Heard(claude, map(json.dumps, lines), code=0).outcome.verdict == "pass"
    assert claude.finished


@pytest.mark.parametrize("reason", ["aborted_streaming", "aborted_tools", "tool_deferred", "background_requested"])
def test_a_turn_that_claude_did_not_complete_is_no_pass(reason):
    line = json.dumps(RESULT | {"terminal_reason": reason})
    assert Heard(agent("claude"), [line], code=0).outcome.verdict == "failure"


def collaboration(tool, *threads, **states):
    item = {"type": "collab_tool_call", "tool": tool, "receiver_thread_ids": threads}
    item["agents_states"] = {thread: {"status": status} for thread, status in states.items()}
    return {"type": "item.completed", "item": item}


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ([], "failure"),
        ([collaboration("wait", "t1", t1="running")], "failure"),
        ([collaboration("wait", "t1", t1="completed")], "pass"),
        ([collaboration("wait")], "pass"),
        ([collaboration("close_agent", "t1")], "pass"),
    ],
)
def test_codex_passes_only_once_it_has_waited_for_its_sub_agent(later, verdict):
    lines = [collaboration("spawn_agent", "t1"), *later, {"type": "turn.completed"}]
    assert Heard(agent("codex"), map(json.dumps, lines), code=0).outcome.verdict == verdict


def test_a_command_agent_that_goes_on_printing_after_a_result_is_waited_for(site):
    steps = "for n in $(seq 22); do echo working >&2; sleep 0.5; done"
    site.agent(f"""echo half > work; echo '{{"result": "pass"}}'; {steps}; echo whole >> work""")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("work") == "half\nwhole"


def test_a_limit_cools_claude_down_though_a_subagent_still_runs():
    lines = [running("local_agent"), RESULT | {"is_error": True, "api_error": "usage_limit_reached"}, HELPER_EDITS]
    assert Heard(agent("claude"), map(json.dumps, lines)).outcome.verdict == "unavailable"
