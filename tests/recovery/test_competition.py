"""In each strategy's test, the first slot is the wrong choice."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from subsched_dagster.lifecycle import steering
from tests.rig.scripts import later
from tests.rig.site import STANDARD, git, is_alive, until

MARK = 'echo $SUBSCHED_SLOT > slot.txt; touch "only-$SUBSCHED_SLOT"'


def compete(site, strategy, script=MARK, slots=2, **fields):
    site.agent(script)
    site.allow_tasks({"id": "a", "competitive": True, "slots": slots, "winner_selection": strategy, **fields})


def gate(site, *scripts):
    site.commit({f"check-{number}.sh": script for number, script in enumerate(scripts)})
    site.configure(verification={"commands": [f"sh check-{number}.sh" for number in range(len(scripts))]})


def winner(site):
    assert site.drain() == {"a": "COMPLETE"}
    slot = site.delivered("slot.txt")
    tree = git(site.root, "ls-tree", "--name-only", "subsched/integration").split()
    assert [name for name in tree if name.startswith("only-")] == [f"only-{slot}"]
    return int(slot)


def candidates(site, key="a"):
    return json.loads(site.cli("pick", key, "--json").out)["candidates"]


def test_test_pass_rate_reads_the_junit_report_that_the_gate_wrote(site):
    cases = 'case $(cat slot.txt) in 1) b="<failure/>" c="<error/>";; 2) b="<skipped/>";; esac'
    tests = "<testcase/><testcase>$b</testcase><testcase>$c</testcase>"
    report = f"<?xml version='1.0' encoding='utf-8'?><testsuites><testsuite>{tests}</testsuite></testsuites>"
    gate(site, f'{cases}; mkdir -p out; echo "{report}" > out/results.xml')
    planted = "[ $SUBSCHED_SLOT != 1 ] || echo '<testsuite><testcase/></testsuite>' > planted.xml"
    compete(site, "test_pass_rate", f"{MARK}; {planted}", slots=3)
    assert winner(site) == 3
    assert [each["standing"]["score"] for each in candidates(site)] == [f"{n} of 3 tests pass" for n in (1, 2, 3)]


def test_without_a_report_the_share_of_gate_commands_counts_and_the_winner_must_still_pass(site):
    gate(site, "[ ! -e only-1 ]", "[ ! -e slot.txt ] || [ -e mended ]", "true")
    compete(site, "test_pass_rate", f"if [ -e slot.txt ]; then touch mended; else {MARK}; fi")
    assert winner(site) == 2
    assert [each["points"] for each in candidates(site)] == [1 / 3, 2 / 3]
    assert "The gate failed" in site.prompt("a", 3)


@pytest.mark.parametrize("setting", [True, False])
def test_lint_score_takes_the_fewest_violations(site, setting):
    lint = 'seq $((3000 - $(cat slot.txt))) | sed "s/.*/app.py:&:1: W1 too clever/"; echo Found some'
    gate(site, "true" if setting else lint)
    if setting:
        site.commit({"lint.sh": f"{lint}; exit 1"})
        site.configure(competition={"lint_command": "sh lint.sh"})
    compete(site, "lint_score")
    assert winner(site) == 2
    assert [each["points"] for each in candidates(site)] == [-2999, -2998]


def test_a_candidate_that_fails_the_gate_loses_to_one_that_passes_whatever_its_score(site):
    gate(site, "[ ! -e only-1 ]")
    site.configure(competition={"lint_command": "sh -c 'test ! -e only-2'"})
    compete(site, "lint_score")
    assert winner(site) == 2


def judging(reply):
    return f"if [ $SUBSCHED_STAGE = pr_review ]; then n=$(cat slot.txt); {reply}; else {MARK}; fi"


MARKS = (
    """printf '{"verdict": "APPROVE", "summary": "s", "findings": [], """
    """"correctness": %d, "style": 5, "completeness": 5}' $((n * 4))"""
)
VERDICT = (
    "v=APPROVE; [ $n = 2 ] || v=REQUEST_CHANGES; "
    """printf '{"verdict": "%s", "summary": "s", "findings": []}' $v"""
)


@pytest.mark.parametrize("reply", [MARKS, VERDICT])
def test_llm_review_takes_the_highest_marks(site, reply):
    compete(site, "llm_review", judging(reply))
    assert winner(site) == 2
    assert "correctness" in site.prompt("a", 3)


def test_a_judge_at_its_limit_is_waited_for_and_no_slot_runs_again(site):
    site.agent(judging(f"""if [ $CALL = 1 ]; then echo '{{"result": "capacity"}}'; else {MARKS}; fi"""))
    command = f'echo . >> "{site.scratch}/slots.calls"; {MARK}'
    site.allow_tasks({"id": "a", "command": command, "competitive": True, "winner_selection": "llm_review"})
    assert site.drain() == {"a": "WAITING_CAPACITY"}
    site.cli("capacity", "clear", "scripted")
    assert winner(site) == 2
    assert len(site.calls("slots")) == 2


def test_voting_takes_what_most_slots_did(site):
    compete(site, "voting", "if [ $SUBSCHED_SLOT = 1 ]; then seq 9 11 | sort; else seq 9 11; fi > answer.txt", slots=3)
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("answer.txt") == "9\n10\n11"


def test_human_waits_for_a_pick_and_holds_the_dependents(site):
    site.agent(f"[ $SUBSCHED_SLOT != 3 ] || exit 1; {MARK}")
    after = {"id": "b", "command": "cat slot.txt > b.txt", "depends_on": ["a"]}
    site.allow_tasks({"id": "a", "competitive": True, "slots": 3, "winner_selection": "human"}, after)
    assert site.drain() == {"a": "NEEDS_HUMAN", "b": "BLOCKED"}
    assert "subsched pick a" in site.reason("a")
    assert site.events("WAVE_COMPLETED") == []
    assert "+++ b/slot.txt" in site.cli("pick", "a").out
    assert Path(site.cli("checkout", "a", "--slot", 2).out.strip(), "only-2").exists()
    for slot in (3, 0, 9):
        assert "choose one of 1, 2" in site.cli("pick", "a", slot, code=1).err
    site.cli("pick", "a", 2)
    assert "waits for no choice" in site.cli("pick", "a", 1, code=1).err
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert site.delivered("b.txt") == "2"


def test_a_note_instead_of_a_pick_sends_every_slot_back(site):
    compete(site, "human", "echo $CALL >> work.txt")
    site.drain()
    site.cli("resolve", "a", "--note", "Shorter, please")
    site.drain()
    site.cli("pick", "a", 2)
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("work.txt") == "2\n4"
    assert "Shorter, please" in site.prompt("a", 4)


def test_first_success_stops_the_others(site):
    site.configure(execution={"concurrency": 2})
    hang = 'echo $$ > "$OUT/pid"; sleep 600'
    wait = 'until [ -s "$OUT/pid" ]; do sleep 0.1; done'
    compete(site, "first_success", f"{MARK}; if [ $SUBSCHED_SLOT = 1 ]; then {hang}; else {wait}; fi", slots=3)
    assert winner(site) == 2
    assert not is_alive(int((site.scratch / "pid").read_text()))
    assert [each["standing"]["result"][:3] for each in candidates(site)] == ["sto", "won", "sto"]
    assert len(site.calls("a")) == 2


@pytest.mark.parametrize(
    ("strategy", "script", "why"),
    [
        ("llm_review", judging("echo It is fine"), "no valid verdict"),
        ("lint_score", MARK, "exited with 127"),
        ("voting", MARK, "fewer than 3"),
    ],
)
def test_failed_slots_block_nothing_and_a_failed_selection_takes_the_first_success(site, strategy, script, why):
    site.configure(competition={"lint_command": "no-such-linter"})
    compete(site, strategy, f"[ $SUBSCHED_SLOT != 1 ] || exit 1; {script}", slots=3)
    assert winner(site) == 2
    assert why in site.events("implemented")[0].message


@pytest.mark.parametrize("mishap", ["kill -9 $$", 'rm -rf "$PWD"'])
def test_a_slot_that_breaks_off_holds_up_no_other(site, mishap):
    compete(site, "test_pass_rate", f"{MARK}; [ $SUBSCHED_SLOT = 2 ] || {mishap}")
    assert winner(site) == 2


def test_a_killed_judge_is_asked_again(site):
    compete(site, "llm_review", judging(f"[ $CALL != 3 ] || kill -9 $$; {MARKS}"))
    assert winner(site) == 2


def test_a_killed_gate_counts_against_no_candidate(site):
    gate(site, f'[ ! -e only-1 ] && if mkdir "{site.scratch}/killed"; then kill -9 $$; fi')
    compete(site, "test_pass_rate")
    site.step()
    with later(1):
        assert winner(site) == 2
    assert len(site.calls("a")) == 2


def test_one_failure_of_the_setup_does_not_decide(site):
    gate(site, "[ ! -e only-1 ]")
    site.commit({"setup.sh": f'[ ! -e only-2 ] || ! mkdir "{site.scratch}/failed-once"'})
    site.configure(verification={"setup": ["sh setup.sh"]})
    compete(site, "test_pass_rate")
    assert winner(site) == 2


def test_a_new_round_starts_on_the_new_base(site):
    task = {"id": "a", "command": f"cat lib.txt && {{ {MARK}; }}", "competitive": True, "max_retries": 0}
    site.allow_tasks(task)
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    site.allow_tasks(task | {"depends_on": ["lib"]}, {"id": "lib", "command": "echo 1 > lib.txt"})
    assert site.drain() == {"a": "COMPLETE", "lib": "COMPLETE"}


def test_when_all_slots_fail_the_task_is_retried_and_then_contained(site):
    command = f'echo . >> "{site.scratch}/a.calls"; echo broken; exit 1'
    site.allow_tasks({"id": "a", "command": command, "competitive": True, "max_retries": 1})
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert len(site.calls("a")) == 4
    assert "all 2 slots failed" in site.reason("a")
    assert site.events("WAVE_COMPLETED")[0].data["status"] == "partial_failure"
    site.allow_tasks({"id": "a", "command": f"[ $SUBSCHED_SLOT = 2 ] && {{ {MARK}; }}", "competitive": True})
    assert winner(site) == 2


def test_slots_use_different_agents_and_a_limit_moves_the_slots_work_to_another(site):
    site.agent("""echo half > work.txt; echo '{"result": "capacity"}'""", name="limited", priority=90)
    site.agent(f"{MARK}; echo whole >> work.txt", name="third", priority=80)
    compete(site, "human")
    site.drain()
    assert site.calls("a") == ["scripted", "limited", "third"]
    site.cli("pick", "a", 2)
    assert winner(site) == 2
    assert site.delivered("work.txt") == "half\nwhole"


@pytest.mark.parametrize(
    ("limits", "at_once"), [({"concurrency": 2}, 2), ({"concurrency": 9, "agent": 2}, 2), ({"concurrency": 4}, 3)]
)
def test_each_running_slot_counts_against_concurrency_and_its_agents_limit(site, limits, at_once):
    site.configure(execution={"concurrency": limits["concurrency"]})
    site.agent(
        'pwd > "$OUT/in-$SUBSCHED_SLOT"; until [ -e "$OUT/go" ]; do sleep 0.1; done; touch done',
        concurrency=limits.get("agent"),
    )
    site.allow_tasks({"id": "a", "competitive": True, "slots": 3})
    (dispatch,) = site.reserve()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site.launch, "a", *dispatch.stages)
        try:
            until(lambda: len({path.read_text() for path in site.scratch.glob("in-*")} - {""}) == at_once)
            situation = site.project.situation()
            assert situation.running == at_once
            assert situation.tasks["a"].claim.leases == ("scripted",) * at_once
        finally:
            (site.scratch / "go").touch()
        running.result()
    assert site.status("a") == "COMPLETE"
    assert len(site.calls("a")) == 3


def test_a_cancel_stops_every_slot_and_the_finished_ones_are_not_run_again(site):
    compete(site, "human", f'{MARK}; [ $CALL != 2 ] || {{ touch "$OUT/hangs"; sleep 600; }}')
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site.launch, "a", *STANDARD)
        until((site.scratch / "hangs").exists)
        with site.project.store.write() as ledger:
            ledger.apply(steering.cancel(ledger.task("app", "a"), "by the test"))
        running.result()
    site.cli("uncancel", "a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert len(site.calls("a")) == 3


def test_a_label_makes_an_issue_competitive_and_only_the_winner_is_pushed(hub, github):
    hub.agent(MARK)
    hub.configure(competition={"label": "best-of"}, verification={"commands": ["test ! -e only-1"]})
    github.add_issue("A task", labels=["ai-ready", "Best-Of"])
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "diff", "--name-only", "main", "subsched/issue-1").split() == ["only-2", "slot.txt"]
    assert git(github.bare, "branch", "--format=%(refname:short)").split() == ["main", "subsched/issue-1"]


def test_slots_run_in_containers_of_their_own(contained):
    contained.configure(execution={"concurrency": 2}, verification={"commands": ["test ! -e only-1"]})
    contained.contained_agent(f"{MARK}; hostname > host.txt")
    contained.allow_tasks({"id": "a", "competitive": True})
    assert winner(contained) == 2
    assert len({each["diff"].split("host.txt")[-1].splitlines()[2] for each in candidates(contained)}) == 2


def test_plan_suggests_the_critical_path(site):
    tasks = [{"id": "long", "estimated_duration_ms": 9}, {"id": "short", "estimated_duration_ms": 1}]
    manifest = site.manifest(*tasks, {"id": "end", "depends_on": ["long", "short"]})
    plan = json.loads(site.cli("plan", "--manifest", manifest, "--json").out)
    assert plan["suggested_competitive_task_ids"] == ["long", "end"]
