import json

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.capacity import lift_expired_cooldowns
from tests.rig.scripts import later, limit
from tests.rig.site import WRITE_A_FILE

ASK = """echo '{"result": "needs_human", "summary": "Which <b>colour</b>?\\\\u001b[31m"}'"""


def measured(site):
    groups = json.loads(site.cli("metrics", "--json").out)
    return {"stages": groups.pop("stages")} | {key: value for group in groups.values() for key, value in group.items()}


def has(site, **expected):
    found = measured(site)
    assert {key: found[key] for key in expected} == expected
    return found


def test_a_rate_without_a_denominator_is_null(site):
    site.allow_tasks("a")
    found = has(site, issues_attempted=0, stages={}, tokens=None, quota_wait_seconds=0)
    assert {value for key, value in found.items() if key.endswith("_rate")} == {None}
    assert "n/a" in site.cli("metrics").out


def test_a_night_of_merges_a_failed_gate_and_a_question(hub, github):
    hub.configure(verification={"commands": ["test ! -e broken"]})
    hub.agent(f"case $SUBSCHED_TASK.$CALL in 2.1) touch broken;; 4.1) {ASK};; *) rm -f broken; {WRITE_A_FILE};; esac")
    for title in ("Easy", "Second try", "Unwanted", "Unclear"):
        github.add_issue(title)
    hub.allow()
    hub.drain()
    github.merge(hub.tasks()["1"]["pr"])
    hub.poll()
    found = has(
        hub,
        issues_attempted=4,
        issues_implemented=3,
        prs_created=3,
        issues_ready_for_review=2,
        merge_rate=0.3333,
        autonomous_completion_rate=0.75,
        task_completion_rate=0.25,
        manual_intervention_rate=0.25,
        first_pass_gate_rate=0.6667,
    )
    runs = {stage: time["runs"] for stage, time in found["stages"].items()}
    assert runs == {"implementation": 5, "verification": 4, "pull_request": 3}
    github.close_pull(hub.tasks()["3"]["pr"])
    hub.poll()
    hub.cli("resolve", 4, "--note", "Blue")
    hub.drain()
    has(hub, issues_implemented=4, autonomous_completion_rate=0.75, manual_intervention_rate=0.5, merge_rate=0.25)


def test_a_switch_is_told_apart_by_its_cause(site):
    site.agent(f"case $SUBSCHED_TASK in a) exit 1;; b) {limit(5)};; esac")
    site.agent(WRITE_A_FILE, name="second", priority=50)
    site.allow_tasks("a", "b")
    assert site.drain() == dict.fromkeys("ab", "COMPLETE")
    has(site, agent_failure_switch_rate=0.5, capacity_exhaustion_events=1, failover_attempts=1, failover_success_rate=1)


def test_the_wait_for_quota_grows_until_the_reset_and_no_further(site):
    site.agent(f"if [ $CALL = 1 ]; then {limit(5)}; else {ASK}; fi")
    site.allow_tasks("a")
    site.drain()
    with later(2):
        assert has(site, failover_attempts=0)["quota_wait_seconds"] == pytest.approx(2 * 3600, abs=600)
    with later(9):
        lift_expired_cooldowns(site.project.store)
        site.drain()
        found = has(site, failover_attempts=1, failover_success_rate=0)
    assert found["quota_wait_seconds"] == pytest.approx(5 * 3600, abs=600)


def test_tokens_of_unmerged_work_are_part_of_a_merge_s_cost(hub, github):
    github.add_issue("Merged")
    github.add_issue("Open")
    hub.allow()
    hub.drain()
    with (project := hub.project).store.write() as ledger:  # a command agent reports neither tokens nor a dead login
        call = {"agent": "claude", "seconds": 1}
        ledger.record(project.name, "agent_call", "", "1", **call, outcome="pass", tokens=700)
        ledger.record(project.name, "agent_call", "", "2", **call, outcome="unavailable", tokens=300, rest="AUTH_ERROR")
    has(hub, tokens=1000, tokens_per_merged_pr=None, excluded_events=1, exclusion_reasons=["AUTH_ERROR"])
    github.merge(hub.tasks()["1"]["pr"])
    hub.poll()
    has(hub, tokens_per_merged_pr=1000, capacity_exhaustion_events=0)


def test_the_report_has_an_inert_timeline_and_an_unwritable_one_only_warns(site, tmp_path):
    site.agent(ASK)
    site.allow_tasks("a")
    site.drain()
    site.cli("metrics", "--report", path := tmp_path / "report.md")
    report = path.read_text()
    assert "| manual intervention rate | 100.0% |" in report
    assert " `a` `started implementation with scripted`\n" in report
    assert " `a` `needs a human: scripted asks: Which <b>colour</b>?`\n" in report
    for unwritable in (tmp_path, tmp_path / "missing" / "report.md"):
        ran = site.cli("metrics", "--json", "--report", unwritable)
        assert "was not written" in ran.err
        assert json.loads(ran.out)["productivity"]["issues_attempted"] == 1


def test_an_imported_queue_keeps_the_figures_that_agent_scheduler_gave_it(site):
    queue = {  # status, pull request, limits and switches, next stage
        "a": ("COMPLETE", 500, 0, None),
        "b": ("READY_FOR_REVIEW", 501, 1, Stage.MERGE),
        "c": ("NEEDS_HUMAN", None, 0, Stage.IMPLEMENTATION),
        "d": ("NEEDS_HUMAN", None, 0, Stage.IMPLEMENTATION),
        "e": ("WAITING_CAPACITY", None, 1, Stage.IMPLEMENTATION),
        "f": ("READY", None, 0, Stage.IMPLEMENTATION),
    }
    site.allow_tasks(*queue)
    with (project := site.project).store.write() as ledger:
        for key, (status, pr, limits, stage) in queue.items():
            task = ledger.task(project.name, key)
            ledger.save(task.but(stage=stage, spec=task.spec.but(source="issue")))
            counts = {"capacity_events": limits, "agent_switches": limits}
            ledger.record(project.name, "imported", "", key, status=status, attempted=key != "f", pr=pr, **counts)
    has(site, issues_attempted=5, issues_implemented=2, prs_created=2, issues_ready_for_review=1, merge_rate=0.5)
    has(site, autonomous_completion_rate=0.4, task_completion_rate=0.2, manual_intervention_rate=0.4)
    has(site, agent_failure_switch_rate=0, capacity_exhaustion_events=2, failover_attempts=2, failover_success_rate=1)
