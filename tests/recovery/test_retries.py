from datetime import timedelta

import pytest

from subsched_dagster.lifecycle.recovery import backoff
from tests.rig.site import WRITE_A_FILE
from tests.scheduling.boards import issue


def counting(site, then):
    return f'echo . >> "{site.scratch}/a.calls"; CALL=$(($(wc -l < "{site.scratch}/a.calls"))); {then}'


@pytest.mark.parametrize(
    ("ending", "fields", "attempts"),
    [
        ("exit 1", {}, 3),
        ("exit 1", {"max_retries": 0}, 1),
        ("exit 1", {"max_retries": "4"}, 5),
        ("echo NO_RETRY; echo more; exit 1", {}, 1),
        ("echo 'schema violation: NO_RETRY' >&2; exit 1", {}, 1),
        ("echo NO_RETRY_LIMIT; exit 1", {}, 3),
        ("echo NO_RETRY; sleep 600", {"timeout_ms": 3000}, 1),
        ("sleep 600", {"timeout_ms": 1500, "max_retries": 1}, 2),
    ],
)
def test_a_failing_command_is_tried_as_often_as_its_policy_says(site, ending, fields, attempts):
    site.allow_tasks({"id": "a", "command": counting(site, ending), **fields})
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert len(site.calls("a")) == attempts
    assert [event.data["retry_count"] for event in site.events("WAVE_RETRY")] == list(range(1, attempts))


def test_a_retry_starts_from_a_clean_tree_and_holds_no_slot_while_it_waits(site):
    flaky = counting(site, "echo $CALL >> a.txt; [ $CALL = 2 ]")
    site.allow_tasks({"id": "a", "command": flaky, "priority": 9}, "b")
    site.step()
    with site.project.store.write() as ledger:  # so that a slow machine cannot outlast it
        task = ledger.task(site.root.name, "a")
        ledger.save(task.but(hold=task.hold.but(until=ledger.now + timedelta(hours=1))))
    assert site.statuses() == {"a": "RETRY", "b": "READY"}
    assert [dispatch.key for dispatch in site.step()] == ["b"]
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert site.delivered("a.txt") == "2"


def test_the_backoff_grows_from_one_second_to_a_minute_with_jitter():
    delays = [
        [backoff(issue(key), attempt).total_seconds() for key in range(1, 50)] for attempt in (*range(1, 10), 2000)
    ]
    assert all(1 <= delay <= 60 for each in delays for delay in each)
    assert all(max(delays[attempt]) < min(delays[attempt + 1]) for attempt in range(5))
    assert all(len(set(each)) == len(each) for each in delays)
    assert min(delays[-1]) >= 40


def test_an_agents_timeouts_are_retries_and_not_its_failures(hub, github):
    hub.agent("sleep 600")
    hub.configure(execution={"agent_timeout_seconds": 1, "max_retries": 1, "max_agent_failures": 1})
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert "timed out after 1 s (after 2 attempts)" in hub.reason(1)


def test_an_agent_that_says_no_retry_is_not_followed_by_another(site):
    site.agent("""echo '{"result": "failure", "summary": "The API is gone. NO_RETRY"}'""")
    site.agent(WRITE_A_FILE, name="second", priority=50)
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert site.calls("a") == ["scripted"]


def test_a_killed_agent_has_not_failed(site):
    site.agent("echo half > work.txt; kill -9 $$")
    site.configure(execution={"max_agent_failures": 1})
    site.allow_tasks("a")
    site.step()
    task = site.project.task("a")
    assert (task.counters.agent_failures, task.counters.interruptions, task.hold.code) == ({}, 1, "retry")
