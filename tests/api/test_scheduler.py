import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import subsched_dagster
from subsched_dagster import InvalidInput, Scheduler, WavePlan
from tests.rig.site import STANDARD, WRITE_A_FILE, is_alive, until

CHAIN = {"tasks": [{"id": "a"}, {"id": "b", "depends_on": ["a"]}, {"id": "c"}]}


@pytest.fixture
def scheduler(site):
    return Scheduler(site.root)


def waves(plan):
    return [wave.tasks for wave in plan.waves]


def reserved(site):
    return [dispatch.key for dispatch in site.reserve()]


def test_importing_the_package_loads_nothing_and_its_names_load_no_dagster():
    script = """import sys, subsched_dagster
assert not [name for name in sys.modules if name.startswith(("subsched_dagster.", "pydantic"))]
from subsched_dagster import Event, ExecutionResult, ExecutionState, InvalidInput, Scheduler, SubschedError, WavePlan
assert Scheduler and "dagster" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert not hasattr(subsched_dagster, "Schedule")


def test_a_plan_is_the_commands_plan_and_queues_nothing(site, scheduler):
    path = site.manifest({"id": "a", "command": "date > a.txt"}, {"id": "b", "command": "cp a.txt b.txt"})
    plan = scheduler.plan(path)
    printed = json.loads(site.cli("plan", "--manifest", path, "--json").out)
    dumped = plan.model_dump(exclude={"generated_at"})
    assert dumped == {key: printed[key] for key in dumped}
    assert waves(plan) == [["a"], ["b"]]
    assert plan.dependency_graph[0].from_ == "a"
    assert scheduler.validate(plan) == []
    assert scheduler.state().tasks == []


def test_without_a_manifest_the_selected_issues_are_planned(hub, github):
    github.add_issue("First")
    github.add_issue("Second", "Blocked by #1")
    github.add_issue("Unlabelled", labels=())
    scheduler = Scheduler(hub.root)
    assert waves(scheduler.plan()) == waves(scheduler.replan()) == [["1"], ["2"]]
    with pytest.raises(InvalidInput, match="label or cancel"):
        scheduler.replan(["1"])


def test_a_bad_manifest_names_its_fault(scheduler):
    with pytest.raises(InvalidInput, match=r"tasks\[0\].comand: unknown key; did you mean command"):
        scheduler.plan({"tasks": [{"id": "a", "comand": "true"}]})


def test_validate_finds_cycles_and_outside_blockers(scheduler):
    tasks = [{"id": "a", "depends_on": ["b"]}, {"id": "b", "depends_on": ["a"]}, {"id": "c", "depends_on": [7]}]
    assert scheduler.validate(scheduler.plan({"tasks": tasks})) == [
        "the cycle a → b → a needs an order, or one edge less",
        "c waits for #7, which is outside the plan",
    ]


def test_finished_work_outdates_a_plan_and_leaves_the_next(site, scheduler):
    plan = scheduler.plan(CHAIN)
    site.allow_tasks("a")
    site.drain()
    assert scheduler.validate(plan) == ["the waves are out of date; plan again"]
    assert waves(scheduler.replan()) == [["b", "c"]]


def test_nothing_is_queued_without_consent_or_from_a_foreign_plan(site, scheduler):
    plan = scheduler.plan(CHAIN)
    with pytest.raises(InvalidInput, match="--allow-native"):
        scheduler.execute(plan)
    with pytest.raises(InvalidInput, match="not made by"):
        scheduler.execute(WavePlan.model_validate(plan.model_dump()), allow_native=True)
    site.configure(agents={"claude": {}}, isolation={"backend": "disabled"})
    with pytest.raises(InvalidInput, match="--subscription-billing-verified"):
        scheduler.execute(plan, allow_native=True)
    assert site.tasks() == {}


@pytest.mark.usefixtures("daemon")
def test_a_pause_holds_work_and_execute_says_so(site, scheduler):
    scheduler.pause()
    result = scheduler.execute(scheduler.plan({"tasks": [{"id": "a"}]}), allow_native=True)
    assert result.succeeded is False
    assert scheduler.state().paused is True
    assert site.calls("a") == []
    assert "paused" in result.tasks[0].reason
    scheduler.resume()
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}


def test_replan_drops_and_adds_tasks_and_keeps_fallbacks(scheduler):
    scheduler.plan({"tasks": [*CHAIN["tasks"], {"id": "d", "fallback_task_id": "e"}, {"id": "e"}]})
    assert waves(scheduler.replan(["a", "d"], [{"id": "new", "depends_on": ["a"]}])) == [["a", "d"], ["e", "new"]]


@pytest.mark.parametrize(
    ("remaining", "new", "cause"),
    [
        (["b"], [], "b needs a"),
        (["z"], [], "unknown task 'z'"),
        (None, [{"id": "a"}], "duplicate of the id a"),
        (None, [{"id": "d", "depends_on": ["z"]}], "unknown dependency 'z'"),
    ],
)
def test_a_refused_replan_changes_nothing(scheduler, remaining, new, cause):
    plan = scheduler.plan(CHAIN)
    with pytest.raises(InvalidInput, match=cause):
        scheduler.replan(remaining, new)
    assert waves(scheduler.replan()) == waves(plan)


@pytest.mark.parametrize("gate", ["strict", "adaptive"])
def test_a_split_lets_only_what_does_not_need_the_straggler_go_ahead(site, scheduler, gate):
    site.configure(execution={"concurrency": 4}, waves={"gate": gate})
    site.allow_tasks(
        "quick",
        {"id": "slow", "outputs": ["shared.txt"], "priority": 1},
        {"id": "next", "depends_on": ["quick"]},
        {"id": "third", "depends_on": ["next"]},
        {"id": "needy", "depends_on": ["slow"]},
        {"id": "sharer", "depends_on": ["quick"], "outputs": ["shared.txt"]},
    )
    site.launch("quick", *STANDARD)
    assert reserved(site) == ["slow"]
    with pytest.raises(InvalidInput, match="slow is in wave 0, not wave 1"):
        scheduler.split_wave(1, "slow")
    with pytest.raises(InvalidInput, match="quick is complete"):
        scheduler.split_wave(0, "quick")
    scheduler.split_wave(0, "slow")
    assert [[dispatch.key for dispatch in site.step()] for _ in range(3)] == [["next"], ["third"], []]
    site.launch("slow", *STANDARD)
    assert set(site.drain().values()) == {"COMPLETE"}


def test_handlers_hear_events_until_they_unsubscribe_and_outlive_their_own_errors(site, scheduler, caplog):
    early, all_along = [], []
    unsubscribe = scheduler.on_event(early.append)
    stop = scheduler.on_event(lambda event: (all_along.append(event), 1 / 0))
    site.allow_tasks("a")
    site.drain()
    until(lambda: early and early[-1].kind == "EXECUTION_DONE")
    unsubscribe()
    site.allow_tasks("b")
    site.drain()
    printed = [json.loads(line)["id"] for line in site.cli("events").out.splitlines()]
    until(lambda: [event.id for event in all_along] == printed)
    stop()
    assert {event.task for event in early} == {None, "a"}
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.usefixtures("daemon")
def test_a_running_execution_is_replanned_and_then_aborted(site, scheduler):
    site.configure(execution={"concurrency": 2})
    hang = 'echo begun > work.txt; echo $$ > "$OUT/pid"; sleep 600'
    site.agent(f'if [ "$SUBSCHED_TASK" = a ]; then {hang}; else {WRITE_A_FILE}; fi')
    plan = scheduler.plan({"tasks": CHAIN["tasks"][:2]})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(scheduler.execute, plan, allow_native=True)
        try:
            agent = site.hanging_agent()
            with pytest.raises(InvalidInput, match="is executing"):
                scheduler.execute(plan, allow_native=True)
            assert waves(scheduler.replan([], [{"id": "new"}])) == [["a", "new"]]
            until(lambda: site.status("new") == "COMPLETE")
        finally:
            scheduler.abort("enough")
    result = running.result()
    assert result.aborted == "enough"
    assert result.succeeded is False
    assert {task.key: task.status for task in result.tasks} == {"a": "READY", "new": "COMPLETE"}
    assert is_alive(agent) is False
    assert site.daemon_pid is None
    assert Path(site.cli("checkout", "a").out.strip(), "work.txt").read_text() == "begun\n"


@pytest.mark.usefixtures("daemon")
def test_the_example_runs(site):
    example = Path(__file__).parents[2] / "examples/waves.py"
    done = subprocess.run([sys.executable, example], cwd=site.root, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr == ""
    lines = done.stdout.splitlines()
    assert lines[:2] == ["Wave 0: hello, world", "Wave 1: greeting"]
    assert lines[-2:] == ["greeting: success", "shout: success"]
    assert site.delivered("loud.txt") == "HELLO\nWORLD"
