import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from dagster import DagsterInstance, DagsterRunStatus
from dagster._core.test_utils import create_run_for_test

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.capacity import lift_expired_cooldowns
from subsched_dagster.loops.nightly import write_due_report
from subsched_dagster.runtime.cleanup import reclaim
from tests.rig.scripts import later, limit
from tests.rig.site import STANDARD, WRITE_A_FILE, Site, until

HOUR = timedelta(hours=1)


def test_c2_c3_a_weekly_limit_costs_one_launch_and_work_resumes_by_itself(site):
    site.agent(f'if [ -e "$OUT/reset" ]; then {WRITE_A_FILE}; else {limit(70)}; fi')
    site.allow_tasks(*"abc")
    assert site.drain() == dict.fromkeys("abc", "WAITING_CAPACITY")
    assert [len(site.calls(key)) for key in "abc"] == [1, 0, 0]
    counters = site.project.task("a").counters
    assert counters.agent_failures == {}
    assert counters.runtime_seconds == 0
    assert counters.idle_switches == 0
    (site.scratch / "reset").touch()
    with later(69):
        assert lift_expired_cooldowns(site.project.store) == []
        assert site.reserve() == []
    with later(70):  # each `site.project` opens the store anew, as a restart would
        assert lift_expired_cooldowns(site.project.store) == ["scripted"]
        assert site.drain() == dict.fromkeys("abc", "COMPLETE")


def test_a_limit_met_in_one_repository_gives_the_agent_a_cooldown_in_all_until_it_is_cleared(site, tmp_path):
    other = Site(tmp_path, name="lib")
    site.agent(limit(5))
    site.allow_tasks("a")
    other.allow_tasks("b")
    site.drain()
    assert other.drain() == {"b": "WAITING_CAPACITY"}
    assert "scripted: COOLDOWN_SESSION" in other.cli("capacity").out
    assert "no agent nobody" in other.cli("capacity", "clear", "nobody", code=1).err
    other.cli("capacity", "clear", "scripted")
    assert other.drain() == {"b": "COMPLETE"}


def test_an_agent_is_leased_in_turn_whichever_repository_asks_first(site, tmp_path):
    other, order = Site(tmp_path, name="lib"), []
    for each, keys in ((site, "abc"), (other, "xyz")):
        each.agent(WRITE_A_FILE, concurrency=1)
        each.allow_tasks(*keys)
    for _ in range(6):
        ((each, dispatch),) = [(each, dispatch) for each in (site, other) for dispatch in each.reserve()]
        assert json.loads(other.cli("capacity", "--json").out)["capacities"][0]["state"] == "BUSY"
        each.launch(dispatch.key, *dispatch.stages)
        order.append(dispatch.key)
    assert "".join(order) == "axbycz"


@pytest.mark.parametrize(("work", "status"), [("true", "NEEDS_HUMAN"), ("echo $CALL >> work", "WAITING_CAPACITY")])
def test_only_switches_after_which_nothing_changed_count(site, work, status):
    refuse = f"""{work}; echo '{{"result": "capacity"}}'"""
    site.agent(refuse)
    site.agent(refuse, name="second", priority=50)
    site.configure(execution={"max_agent_switches": 3})
    site.allow_tasks("a")
    assert site.drain() == {"a": "WAITING_CAPACITY"}
    with later(1):
        assert site.drain() == {"a": status}
    assert len(site.calls("a")) == 4


def test_d6_an_agent_that_gives_its_result_and_never_exits_has_succeeded(site):
    site.agent(f"""{WRITE_A_FILE}; echo '{{"result": "pass", "summary": "Done"}}'; sleep 3000""")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert len(site.calls("a")) == 1


def test_d6_a_silent_agent_is_stopped_and_its_work_is_kept(site):
    chatty = "for n in 1 2 3 4 5 6 7 8 9 10; do echo $n; sleep 0.4; done; echo whole >> work"
    site.agent(f"if [ $CALL = 1 ]; then echo half > work; sleep 3000; else {chatty}; fi")
    site.configure(execution={"agent_idle_seconds": 3})
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert "printed nothing for 3 s" in site.events("retry")[0].message
    assert site.delivered("work") == "half\nwhole"


def test_c9_hours_of_sleep_in_a_stage_spend_no_timeout_budget_or_claim(site):
    site.agent(f'until [ -e "$OUT/awake" ]; do sleep 0.1; done; {WRITE_A_FILE}')
    site.allow_tasks("a")
    with DagsterInstance.ephemeral() as instance, ThreadPoolExecutor(1) as pool:
        stage = pool.submit(site.launch, "a", *STANDARD)
        until(lambda: site.calls("a"))
        create_run_for_test(instance, run_id=site.project.task("a").claim.run_id, status=DagsterRunStatus.STARTED)
        with later(9):
            reclaim(site.project, instance)
            time.sleep(1)
            (site.scratch / "awake").touch()
            stage.result()
    assert site.status("a") == "COMPLETE"
    assert len(site.calls("a")) == 1
    assert site.project.task("a").counters.runtime_seconds < 3600


def test_the_morning_report_is_written_once_however_late_and_keeps_text_inert(hub, github):
    opened = datetime.now(UTC) - HOUR
    hub.configure(schedule={"cron": f"{opened.minute} {opened.hour} * * *", "timezone": "UTC", "window": "3h"})
    question = json.dumps({"result": "needs_human", "summary": "Which `colour`? ![x](http://x)"})
    hub.agent(f"case $SUBSCHED_TASK in 1) {WRITE_A_FILE};; 2) echo '{question}';; *) {limit(50)};; esac")
    for title in ("Easy", "<b>Hard</b>", "Late"):
        github.add_issue(title)
    hub.allow()
    hub.drain()
    assert write_due_report(hub.project) is None
    assert "- `#1 Easy`" in hub.cli("report").out  # until one is written, it is on the last day
    with later(9):
        assert write_due_report(hub.project)
        assert write_due_report(hub.project) is None
    report = hub.cli("report").out
    assert f"## Pull requests opened\n\n- `#1 Easy`: {hub.tasks()['1']['pr_url']}" in report
    assert "## Needs a human\n\n- `#2 <b>Hard</b>`: `` scripted asks: Which `colour`? ![x](http://x);" in report
    assert "## Still waiting\n\n- `#3 Late`" in report
    assert "- scripted: 3 calls" in report


def test_without_a_schedule_the_report_is_on_the_last_day(hub, github):
    github.add_issue("Easy")
    hub.allow()
    hub.drain()
    assert "## Pull requests opened\n\n- `#1 Easy`" in hub.cli("report").out
    with later(25):
        assert "## Pull requests opened\n\n- `#1 Easy`" not in hub.cli("report").out


def test_a_pass_that_began_in_the_window_finishes_after_it(site):
    opened = datetime.now(UTC) - HOUR
    site.configure(schedule={"cron": f"{opened.minute} {opened.hour} * * *", "timezone": "UTC", "window": "2h"})
    site.allow_tasks("a", "b")
    (dispatch,) = site.reserve()
    with later(2):
        site.launch(dispatch.key, *dispatch.stages)
        assert site.drain() == {"a": "COMPLETE", "b": "READY"}
        assert "the window opens at" in site.reason("b")
        assert site.launch("b", Stage.IMPLEMENTATION).facts
