"""The train itself, on both forges."""

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.notifications.notices import write_notices
from subsched_dagster.stages.train.bisecting import allowance
from tests.rig.site import git
from tests.train.night import allow_merging, gates, merged, open_pulls, run_trial, settle


def test_a_green_batch_costs_one_gate_and_closes_its_issues(clone, forge):
    open_pulls(clone, 3, github={"completion": {"close_issue": True}})
    allow_merging(clone)
    assert set(clone.drain().values()) == {"COMPLETE"}
    assert (merged(clone), gates(clone)) == ([1, 2, 3], 1)
    assert [issue.state for issue in forge.issues.values()] == ["closed"] * 3
    assert "Gating main + #1 + #2 + #3" in clone.cli("logs", 3).out


def test_the_innocent_land_and_the_culprit_is_told_its_partner_on_the_new_base(clone, forge):
    open_pulls(clone, 5, clashes={4: 2})
    allow_merging(clone)
    clone.step()
    assert (merged(clone), clone.status(4)) == ([1, 2, 3, 5], "REVISING")
    assert gates(clone) <= 1 + allowance(5)
    clone.agent('ls > "$OUT/seen"; echo mended > file-4.txt')
    assert set(clone.drain().values()) == {"COMPLETE"}
    assert "it clashes with #2 (Feature 2): " in clone.prompt(4, 2)
    assert "test_2 fails" in clone.prompt(4, 2)
    assert "file-2.txt" in (clone.scratch / "seen").read_text()


def test_a_batch_of_one_gates_every_commit_and_finds_a_partner_that_has_landed(hub, github):
    open_pulls(hub, 2, clashes={2: 1})
    allow_merging(hub, batch=1)
    hub.step()
    assert (merged(hub), gates(hub)) == ([1], 1)
    hub.step()
    assert gates(hub) == 1
    assert "it clashes with #1 (Feature 1)" in hub.events("clashed")[0].message


def test_a_clash_of_text_is_rebased_once_its_partner_has_landed(hub, github):
    open_pulls(hub, 3, scripts={1: "echo one > README.md", 2: "echo two > README.md"})
    allow_merging(hub)
    assert hub.drain() == {"1": "COMPLETE", "2": "NEEDS_HUMAN", "3": "COMPLETE"}
    assert "conflicts in README.md" in hub.reason(2)


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_an_approved_stack_lands_in_order_with_every_method(clone, forge, method):
    scripts = {2: "echo more > notes.txt", 3: "rm notes.txt"}  # a plain merge after a squash would keep it
    pulls = open_pulls(clone, 3, blocked_by={2: [1], 3: [2]}, scripts=scripts, dependencies={"start": "stacked"})
    for key in (3, 2):
        forge.review(pulls[key], "APPROVED")
    allow_merging(clone, "approved", method=method)
    clone.drain()
    assert (merged(clone), "#1 must be merged first" in clone.reason(2)) == ([], True)
    forge.review(pulls[1], "APPROVED")
    for _ in range(8):
        if merged(clone) != [1, 2, 3]:
            settle(clone)
    assert [event.key for event in clone.events("completed")] == ["1", "2", "3"]
    assert {pull.base for pull in forge.pulls.values()} == {"main"}
    assert (forge.read("main", "notes.txt"), forge.read("main", "file-3.txt")) == (None, "call 1\n")


def test_a_review_that_comes_during_the_batch_is_not_lost(hub, github):
    pulls = open_pulls(hub, 3)
    allow_merging(hub)
    github.on(f"PUT /repos/acme/app/pulls/{pulls[1]}/merge", lambda: github.comment(pulls[2], "Rename it, please"))
    hub.step()
    assert merged(hub) == [1]
    hub.drain()
    assert merged(hub) == [1, 3]
    settle(hub)
    assert "Rename it, please" in hub.prompt(2, 2)


def test_a_push_to_the_base_in_the_middle_of_a_batch_has_the_rest_gated_again(hub, github):
    pulls = open_pulls(hub, 2, clashes={2: 9})
    allow_merging(hub)
    github.on(
        f"PUT /repos/acme/app/pulls/{pulls[1]}/merge", lambda: github.commit("main", {"file-9.txt": ""}, "Add nine")
    )
    hub.step()
    hub.step()
    assert (merged(hub), hub.status(2)) == ([1], "REVISING")
    assert "(Add nine)" in hub.events("clashed")[0].message
    assert hub.project.situation().project.merging.unconfirmed == ()


def test_a_merge_whose_reply_is_lost_is_not_made_again_and_its_gate_is_not_repeated(hub, github):
    pulls = open_pulls(hub, 2)
    allow_merging(hub)
    github.fail(502, match=f"PUT /repos/acme/app/pulls/{pulls[1]}/merge", after_effect=True)
    hub.step()
    with hub.project.store.write() as ledger:
        ledger.put_project(ledger.project("app").without_outages(lambda _: True))
    assert set(settle(hub).values()) == {"COMPLETE"}
    assert ([each[0] for each in github.merging.merged], gates(hub)) == ([pulls[1], pulls[2]], 1)


def test_a_base_that_is_red_after_a_landing_stops_the_merging_and_is_reverted(hub, github):
    pulls = open_pulls(hub, 2, clashes={1: 9})
    allow_merging(hub, batch=1)
    github.on(f"PUT /repos/acme/app/pulls/{pulls[1]}/merge", lambda: github.commit("main", {"file-9.txt": ""}))
    hub.drain()
    assert merged(hub) == [1]
    assert "Merging has stopped: main fails the gate" in hub.cli("status").out
    assert "reverts #1" in hub.cli("merge", 2, code=1).err
    assert "merging has stopped" in write_notices(hub.project, hub.events("merging_stopped"), ()).notices[0].title
    tip = github.tip("main")
    assert hub.cli("merge", "--revert").out == hub.cli("merge", "--revert").out
    assert github.tip("main") == tip
    github.merge(max(github.pulls))
    assert (github.read("main", "file-1.txt"), github.read("main", "file-9.txt")) == (None, "")
    hub.cli("merge", "--resume")
    assert settle(hub)["2"] == "COMPLETE"


def test_ci_that_turns_red_on_the_base_stops_the_merging(clone, forge):
    open_pulls(clone, 1)
    forge.commit_status("main", "nightly", "failure")
    forge.commit_status("subsched/issue-1", "build", "success")
    allow_merging(clone)
    clone.drain()
    forge.commit_status("main", "nightly", "failure")
    forge.commit_status("main", "build", "pending")
    clone.poll()
    assert "stopped" not in clone.cli("status").out
    forge.commit_status("main", "build", "failure")
    clone.poll()
    assert "CI fails on main (build)" in clone.cli("report").out
    clone.cli("merge", "--revert")
    assert forge.changed_files(max(forge.pulls)) == ["file-1.txt"]


def test_a_merge_never_brings_back_what_was_dropped_from_the_base(hub, github):
    start = github.tip("main")
    github.commit("main", {"secret.txt": "x"})
    open_pulls(hub, 1)
    git(github.bare, "update-ref", "refs/heads/main", start)
    allow_merging(hub)
    assert settle(hub) == {"1": "COMPLETE"}
    assert github.read("main", "secret.txt") is None


def test_without_consent_a_trial_says_which_two_clash_and_changes_nothing(hub, github):
    open_pulls(hub, 5, clashes={3: 1}, scripts={4: "echo four > README.md", 5: "echo five > README.md"})
    writes = sum(request.method != "GET" and "/repos/" in request.path for request in github.requests)
    assert (run_trial(hub), run_trial(hub)) == (True, False)
    assert sum(request.method != "GET" and "/repos/" in request.path for request in github.requests) == writes
    for shown in (hub.cli("status").out, hub.cli("report").out):
        assert "#3 clashes with #1 (Feature 1): " in shown
        assert "#5 clashes with #4: both change README.md" in shown
        assert "#1, #2, #4 pass the gate together, on main at" in shown, shown
    assert "Merge its partner" in hub.cli("explain", 3).out
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}
    github.commit("subsched/issue-3", {"file-3.txt": "mended"})
    hub.cli("cancel", 5)
    hub.poll()
    assert "Together" not in hub.cli("status").out
    run_trial(hub)
    assert "all 4 open pull requests pass the gate together" in hub.cli("status").out


def gate_all_on_one_base(site, *keys):
    for key in keys:
        site.launch(key, Stage.IMPLEMENTATION, Stage.VERIFICATION)
    for key in keys:
        site.launch(key, Stage.PULL_REQUEST)


def test_manifest_tasks_that_finish_together_share_a_gate(site):
    clash = "sh -c 'echo >> %s/gates; ! [ -e file-b.txt -a -s file-d.txt ]'"
    site.configure(verification={"commands": [clash % site.scratch]})
    site.agent('echo x > "file-$SUBSCHED_TASK.txt"; [ $CALL = 1 ] || : > file-d.txt')
    site.allow_tasks("a", "b", "c", "d", {"id": "e", "depends_on": ["c"]})
    gate_all_on_one_base(site, "a", "b", "c", "d")
    assert site.statuses() == {"a": "COMPLETE", **dict.fromkeys("bcd", "PR_READY"), "e": "WAITING_DEPENDENCY"}
    site.step()
    assert [site.status(key) for key in "bcd"] == ["COMPLETE", "COMPLETE", "REVISING"]
    assert set(site.drain().values()) == {"COMPLETE"}
    assert "it clashes with b: " in site.prompt("d", 2)
    assert git(site.root, "rev-list", "--merges", "subsched/integration") == ""
