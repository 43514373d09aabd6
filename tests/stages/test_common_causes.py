import json

import pytest

from tests.rig.scripts import later
from tests.rig.site import WRITE_A_FILE, git

BROKEN_GATE = "sh -c 'test ! -e broken || { echo The base is $((40+2)); exit 1; }'"


@pytest.fixture
def broken(hub, github):
    github.commit("main", {"broken": ""})
    hub.configure(verification={"commands": [BROKEN_GATE]})
    hub.agent(f'if [ "$SUBSCHED_TASK" = 3 ] && [ $CALL = 2 ]; then rm broken; else {WRITE_A_FILE}; fi')
    for title in ("First", "Second", "Mend the base"):
        github.add_issue(title)
    hub.allow()
    assert set(hub.drain().values()) == {"READY"}
    return hub


def test_g11_a_gate_that_fails_on_the_base_pauses_with_its_output(broken, github):
    assert [len(broken.calls(key)) for key in "123"] == [1, 0, 0]
    report = json.loads(broken.cli("status", "--json").out)
    assert report["paused"] is True
    assert report["pause_output"] == "The base is 42"
    assert "The base is 42" in broken.cli("status").out
    github.commit("main", {"broken": None})
    broken.cli("resume")
    assert set(broken.drain().values()) == {"READY_FOR_REVIEW"}
    assert len(broken.calls(1)) == 1


def test_g11_the_task_that_mends_the_base_may_run_and_its_merge_ends_the_pause(broken, github):
    broken.cli("resume", "--only", 3)
    assert broken.drain() == {"1": "READY", "2": "READY", "3": "READY_FOR_REVIEW"}
    github.merge(4)
    broken.poll()
    assert broken.drain() == {"1": "READY_FOR_REVIEW", "2": "READY_FOR_REVIEW", "3": "COMPLETE"}


@pytest.mark.parametrize(
    ("agent", "gate", "output"),
    [
        ("no-such-tool", "true", "no-such-tool: not found"),
        ("touch new", "sh -c 'test ! -e new || { echo took $$ ms; no-such-tool; }'", "no-such-tool: not found"),
    ],
)
def test_g11_three_tasks_that_fail_alike_pause_the_rest(site, agent, gate, output):
    site.agent(agent)
    site.configure(verification={"commands": [gate]})
    site.allow_tasks(*"abcd")
    site.drain()
    assert site.calls("d") == []
    assert "a, b, c failed alike" in site.reason("d")
    assert output in site.cli("status").out


def test_tasks_that_fail_each_in_their_own_way_pause_nothing(site):
    site.agent('echo "cannot do $SUBSCHED_TASK"; exit 1')
    site.allow_tasks(*"abcd")
    assert set(site.drain().values()) == {"NEEDS_HUMAN"}


def test_a_setup_that_fails_on_the_base_only_delays_and_costs_no_call(site):
    site.configure(verification={"setup": f"test -e {site.scratch}/registry-is-up"})
    site.allow_tasks("a")
    site.step()
    assert site.status("a") == "READY"
    assert site.project.situation().pause is None
    assert "exited with 1 on subsched/integration" in site.events("outage")[0].message
    assert site.calls("a") == []
    (site.scratch / "registry-is-up").touch()
    with later(1):
        assert site.drain() == {"a": "COMPLETE"}
    assert len(site.calls("a")) == 1


def test_g12_an_ssh_origin_works(hub, github):
    git(hub.root, "remote", "set-url", "origin", "git@github.invalid:acme/app.git")
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
