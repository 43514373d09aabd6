import json

import pytest

from tests.rig.site import STANDARD, WRITE_A_FILE


def fails(key, **fields):
    return {"id": key, "command": "echo broken; exit 1", "max_retries": 0, **fields}


def writes(key, *depends_on, **fields):
    return {"id": key, "command": f"echo {key} > {key}.txt", "depends_on": depends_on, **fields}


def waves(site):
    return [wave["status"] for wave in json.loads(site.cli("status", "--json").out)["waves"]]


def test_an_optional_task_is_skipped_and_its_dependents_go_on(site):
    site.allow_tasks(fails("a", optional=True), writes("b", "a"), writes("c"))
    assert site.drain() == {"a": "SKIPPED", "b": "COMPLETE", "c": "COMPLETE"}
    assert "broken" in site.reason("a")
    assert [event.data["status"] for event in site.events("WAVE_COMPLETED")] == ["complete_with_warnings", "complete"]
    assert site.events("EXECUTION_DONE")[-1].data["failed_tasks"] == []
    assert site.events("needs_human") == []
    site.allow_tasks(writes("a", optional=True))
    assert site.drain()["a"] == "COMPLETE"


def test_a_fallback_is_not_run_when_its_primary_succeeds(site):
    site.configure(execution={"concurrency": 3})
    site.allow_tasks(writes("spare"), writes("a", fallback_task_id="spare"), writes("b", "a"), writes("c", "spare"))
    assert site.reason("spare") == "runs only if a fails"
    assert "runs only if a fails" in site.launch("spare", *STANDARD).message
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE", "c": "COMPLETE", "spare": "SKIPPED"}
    assert set(waves(site)) == {"complete"}


@pytest.mark.parametrize(("gate", "declared"), [("strict", []), ("strict", ["a"]), ("adaptive", []), ("eager", ["a"])])
def test_a_fallback_stands_in_for_a_failed_primary(site, gate, declared):
    site.configure(waves={"gate": gate}, execution={"concurrency": 3})
    explicit = {"id": "b", "command": "cat spare.txt > b.txt", "depends_on": ["a"], "max_retries": 0}
    implied = {"id": "c", "command": "sh -c 'cat spa*.txt' > c.txt", "inputs": ["data.txt"], "max_retries": 0}
    site.allow_tasks(
        fails("a", fallback_task_id="spare", outputs=["data.txt"]), explicit, implied, writes("spare", *declared)
    )
    assert site.drain() == {"a": "FAILED", "b": "COMPLETE", "c": "COMPLETE", "spare": "COMPLETE"}
    assert site.delivered("b.txt") == site.delivered("c.txt") == "spare"
    assert site.events("EXECUTION_DONE")[-1].data["failed_tasks"] == []
    assert "has taken over" in site.cli("resolve", "a", "--note", "again", code=1).err
    assert "has taken over" in site.cli("cancel", "a", code=1).err
    assert site.events("WAVE_COMPLETED")[0].data["status"] == "complete_with_warnings"


def test_fallbacks_form_a_chain_and_the_last_failure_blocks_with_its_name(site):
    chain = [fails("a", fallback_task_id="second"), fails("second", fallback_task_id="third")]
    site.allow_tasks(*chain, fails("third"), writes("b", "a"))
    assert site.drain() == {"a": "FAILED", "second": "FAILED", "third": "NEEDS_HUMAN", "b": "BLOCKED"}
    assert site.reason("b") == "blocked by third, which needs a human"
    site.allow_tasks(writes("a", fallback_task_id="second"), chain[1], fails("third"), writes("b", "a"))
    statuses = site.drain()
    assert statuses["a"] == "COMPLETE"
    assert statuses["b"] == "COMPLETE"
    assert statuses["second"] == "SKIPPED"
    assert statuses["third"] == "SKIPPED"


def test_a_required_failure_blocks_only_its_descendants_until_it_is_recovered(site):
    site.agent(f'[ -e "$OUT/mended" ] || exit 1; {WRITE_A_FILE}')
    site.allow_tasks("a", writes("b", "a"), writes("c", "b"), writes("x"), writes("y", "x"))
    assert site.drain() == {"a": "NEEDS_HUMAN", "b": "BLOCKED", "c": "BLOCKED", "x": "COMPLETE", "y": "COMPLETE"}
    assert site.reason("c") == "blocked by a, which needs a human"
    assert waves(site)[0] == "partial_failure"
    (site.scratch / "mended").touch()
    site.cli("resolve", "a", "--note", "Try now")
    assert set(site.drain().values()) == {"COMPLETE"}


def test_a_wave_in_which_everything_fails_has_failed(site):
    site.allow_tasks(fails("a"), fails("b"))
    site.drain()
    assert [(event.data["status"], event.data["failed_task_ids"]) for event in site.events("WAVE_COMPLETED")] == [
        ("failed", ["a", "b"])
    ]


def test_optional_tasks_that_fail_alike_pause_nothing(site):
    site.agent("echo no luck; exit 1")
    site.allow_tasks(*({"id": key, "optional": True} for key in "abc"), writes("d", *"abc"))
    assert site.drain()["d"] == "COMPLETE"


def test_a_fallback_that_is_not_queued_needs_a_human(hub, github):
    hub.agent("exit 1")
    hub.configure(dependencies={"fallbacks": {1: 2}})
    github.add_issue("Primary")
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert "#2 is not queued" in hub.reason(1)


@pytest.mark.parametrize("start", ["merged", "stacked"])
def test_issues_are_optional_by_label_and_get_fallbacks_from_the_settings(hub, github, start):
    hub.agent(f'case $SUBSCHED_TASK in 1|3) echo "no $SUBSCHED_TASK luck" | tr 13 xy; exit 1;; esac; {WRITE_A_FILE}')
    hub.configure(dependencies={"fallbacks": {3: "#4"}, "start": start})
    github.add_issue("Optional", labels=["ai-ready", "AI-Optional"])
    github.add_issue("After the optional one", "Blocked by #1")
    github.add_issue("Primary")
    github.add_issue("Fallback")
    github.add_issue("After the primary", "Blocked by #3")
    hub.allow()
    last = "WAITING_DEPENDENCY" if start == "merged" else "READY_FOR_REVIEW"
    assert list(hub.drain().values()) == ["SKIPPED", "READY_FOR_REVIEW", "FAILED", "READY_FOR_REVIEW", last]


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        ([fails("a", fallback_task_id="bb"), "b"], "unknown task 'bb'"),
        ([fails("a", fallback_task_id="a")], "form a loop"),
        ([fails("a", fallback_task_id="b"), fails("b", fallback_task_id="a")], "form a loop"),
        ([fails("a", fallback_task_id="b", depends_on=["b"]), "b"], "cannot depend on it"),
        ([fails("a", slots=3)], "add competitive: true"),
        ([fails("a", competitive=True, slots=2, winner_selection="voting")], "at least 3 slots"),
        ([fails("a", competitive=True, winner_selection="best")], "first_success"),
        ([fails("a", competitive=True, slots=900)], "slots"),
        ([fails("a", timeout_ms=0)], "timeout_ms"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(site, tasks, said):
    assert said in site.cli("plan", "--manifest", site.manifest(*tasks), code=2).err
