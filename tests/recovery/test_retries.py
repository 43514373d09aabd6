from datetime import timedelta

import pytest


def counting(site, then):
    return f'echo . >> "{site.scratch}/a.calls"; CALL=$(($(wc -l < "{site.scratch}/a.calls"))); {then}'


@pytest.mark.parametrize(
    ("ending", "fields", "attempts"),
    [
        ("exit 1", {"max_retries": "3"}, 4),
        ("echo 'schema violation: NO_RETRY' >&2; exit 1", {}, 1),
        ("echo NO_RETRY; sleep 600", {"timeout_ms": 3000}, 1),
        ("sleep 600", {"timeout_ms": 1500, "max_retries": 1}, 2),
    ],
)
def test_a_failing_command_is_tried_as_often_as_its_policy_says(site, ending, fields, attempts):
    site.allow_tasks({"id": "a", "command": counting(site, ending), **fields})
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert len(site.calls("a")) == attempts
    assert [event.data["retry_count"] for event in site.events("WAVE_RETRY")] == list(range(1, attempts))


def test_a_retry_starts_from_a_clean_tree_and_takes_no_room_while_it_waits(site):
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
