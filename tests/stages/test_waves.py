import json
import signal
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from subsched_dagster.config.forge import Selection
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.views.watching import selected_views
from tests.rig.site import STANDARD, WRITE_A_FILE, until


def reserved(site):
    return [dispatch.key for dispatch in site.reserve()]


def progress(site):
    return [json.loads(line) for line in site.cli("events").out.splitlines()]


@pytest.mark.parametrize(
    ("gate", "at_once", "later"), [("strict", [], []), (None, [], ["next"]), ("eager", ["next"], [])]
)
def test_a_straggler_holds_the_strict_barrier_and_not_the_adaptive_one(site, gate, at_once, later):
    site.configure(execution={"concurrency": 3}, waves={"gate": gate})
    site.allow_tasks("quick", "slow", {"id": "next", "depends_on": ["quick"]}, {"id": "last", "depends_on": ["slow"]})
    assert reserved(site) == ["quick", "slow"]
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=5)):
        site.launch("quick", *STANDARD)
        assert reserved(site) == at_once
        if not at_once:
            assert "waits for wave 0 to end, which slow holds" in site.reason("next")
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=30)):
        assert reserved(site) == later


def test_a_failure_does_not_hold_the_strict_barrier(site):
    site.configure(waves={"gate": "strict"})
    site.allow_tasks({"id": "bad", "command": "false"}, "good", {"id": "next", "depends_on": ["good"]})
    assert site.drain() == {"bad": "NEEDS_HUMAN", "good": "COMPLETE", "next": "COMPLETE"}
    report = json.loads(site.cli("status", "--json").out)
    assert [wave["status"] for wave in report["waves"]] == ["partial_failure", "complete"]
    assert "Waves: 0 partial_failure, 1 complete" in site.cli("status").out


def test_writers_of_one_file_take_turns_and_the_second_runs_though_the_first_fails(site):
    site.configure(execution={"concurrency": 2}, waves={"gate": "eager"})
    failing = {"id": "a", "command": "echo a >> log.txt; false", "max_retries": 0}
    site.allow_tasks(failing, {"id": "b", "command": "echo b >> log.txt"})
    assert reserved(site) == ["a"]
    assert site.reason("b") == "goes after a, as both use log.txt"
    site.launch("a", *STANDARD)
    assert reserved(site) == ["b"]
    site.cli("resolve", "a", "--note", "Again")
    assert reserved(site) == []
    assert site.reason("a") == "b is writing log.txt too"


def test_what_a_task_really_changes_replans_the_rest(site):
    site.configure(execution={"concurrency": 2}, waves={"gate": "eager"})
    site.agent('[ "$SUBSCHED_TASK" != a ] || { touch surprise.txt; [ $CALL = 2 ]; }')
    site.allow_tasks("a", {"id": "b", "command": "cp surprise.txt copy.txt"})
    site.launch("a", Stage.IMPLEMENTATION)
    assert site.tasks()["b"]["depends_on"] == ["a"]
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}


@pytest.mark.parametrize(("output", "starts"), [("file-a.txt", []), ("schema/", ["b"])])
def test_a_conditional_dependency_falls_when_its_output_is_not_written(site, output, starts):
    site.configure(execution={"concurrency": 2}, waves={"gate": "eager"})
    site.allow_tasks("a", {"id": "b", "depends_on": [{"task": "a", "if_output": output}]})
    assert site.status("b") == "WAITING_DEPENDENCY"
    site.launch("a", Stage.IMPLEMENTATION, Stage.VERIFICATION)
    assert reserved(site) == ["a", *starts]


def adding(*tasks):
    return f"cat > .ai/new-tasks.json <<'END'\n{json.dumps({'tasks': tasks})}\nEND"


def test_a_task_adds_tasks_under_the_same_grant(site):
    more = adding({"id": "one", "command": "echo 1 > one.txt"}, {"id": "two", "command": "cp one.txt two.txt"})
    site.allow_tasks({"id": "split", "command": more})
    assert site.drain() == dict.fromkeys(["one", "split", "two"], "COMPLETE")
    assert site.delivered("two.txt") == "1"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (adding({"id": "x"}, {"id": "y"}), "past 1 added tasks"),
        (adding({"id": "Split"}), "duplicate of the id split"),
        (adding({"id": "../x"}), "an id names a folder"),
        (adding({"id": "x", "depends_on": [7]}), "may not name GitHub issues"),
        ("echo { > .ai/new-tasks.json", "not valid JSON"),
    ],
    ids=range(5),
)
def test_bad_added_tasks_fail_the_task_that_wrote_them(site, command, message):
    site.configure(waves={"max_added_tasks": 1})
    site.allow_tasks({"id": "split", "command": command})
    assert site.drain() == {"split": "NEEDS_HUMAN"}
    assert message in site.reason("split")


def test_durations_are_learned_from_finished_tasks(site):
    def minutes_left():
        eta = json.loads(site.cli("status", "--json").out)["estimated_completion_at"]
        return eta and (datetime.fromisoformat(eta) - datetime.now(UTC)).total_seconds() / 60

    site.allow_tasks("a", "b")
    assert minutes_left() == pytest.approx(30, abs=1)
    site.step()
    assert site.project.situation().plan.nodes["b"].duration_ms == site.project.task("a").worked_ms > 0
    site.drain()
    assert minutes_left() is None


def test_the_seven_events_tell_the_execution_in_order(site):
    site.agent(f"[ $SUBSCHED_TASK$CALL != a1 ] && {WRITE_A_FILE}")
    site.allow_tasks("a", {"id": "b", "command": "false", "depends_on": ["a"], "max_retries": 0})
    follower = site.start("events", "--follow")
    site.drain()
    events = progress(site)
    assert [event["event"] for event in events] == [
        *("WAVE_STARTED", "TASK_STARTED", "WAVE_RETRY", *["TASK_PROGRESS"] * 3, "TASK_COMPLETED", "WAVE_COMPLETED"),
        *("WAVE_STARTED", "TASK_STARTED", "TASK_COMPLETED", "WAVE_COMPLETED", "EXECUTION_DONE"),
    ]
    assert events[0]["wave_tasks"] == ["a"]
    assert events[1]["agent_slot"] == "scripted"
    assert events[2]["retry_count"] == 1
    assert [event["progress_pct"] for event in events[3:6]] == [60, 90, 100]
    assert events[6]["status"] == "success"
    assert events[-2]["status"] == "failed"
    assert events[-2]["wave_index"] == 1
    assert events[-1]["wave_count"] == 2
    assert events[-1]["failed_tasks"] == ["b"]
    until(lambda: follower.output() == site.cli("events").out)
    follower.send_signal(signal.SIGINT)
    assert follower.wait(30) == 130
    assert json.loads((site.project.folder / "wave-plan.json").read_text())["wave_count"] == 2


def test_a_cancelled_writer_releases_its_readers(site):
    site.allow_tasks({"id": "gen", "command": "false", "outputs": ["f"]}, {"id": "use", "inputs": ["f"]})
    assert site.drain() == {"gen": "NEEDS_HUMAN", "use": "BLOCKED"}
    site.cli("cancel", "gen")
    assert site.drain()["use"] == "COMPLETE"


def test_a_resumed_execution_numbers_its_waves_in_order_and_keeps_a_confirmed_order(site):
    site.configure(dependencies={"order": [["a", "b", "c"]]})
    site.agent(f"""[ $SUBSCHED_TASK$CALL = b1 ] && echo '{{"result": "needs_human"}}' || {WRITE_A_FILE}""")
    ring = [{"id": key, "depends_on": [need]} for key, need in ("ab", "bc", "ca")]
    site.allow_tasks(*ring, "first", {"id": "second", "depends_on": ["first", "c"]})
    site.drain()
    before = len(progress(site))
    site.cli("resolve", "b", "--note", "Go on")
    assert set(site.drain().values()) == {"COMPLETE"}
    started = [event for event in progress(site)[before:] if event["event"] == "TASK_STARTED"]
    assert [event["task_id"] for event in started] == ["b", "c", "second"]
    assert sorted({event["wave_index"] for event in started}) == [event["wave_index"] for event in started]
    assert progress(site)[-1]["wave_count"] == 3


def test_a_run_stays_while_another_grants_task_holds_its_barrier(site):
    site.configure(waves={"gate": "strict"}, execution={"concurrency": 2})
    site.allow_tasks("a", "other", {"id": "b", "depends_on": ["a"]})
    site.reserve()
    site.launch("a", *STANDARD)
    (waiting,) = selected_views(site.project.situation(), Selection(mode="manifest", keys={"b"}))
    assert "other holds" in waiting.reason
    assert waiting.moving
