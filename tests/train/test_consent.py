"""What may be merged, and on whose word."""

import shutil

import pytest

from subsched_dagster.lifecycle.evidence import Counts, Evidence
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.dispatching import reserve_next
from subsched_dagster.operations import merging
from tests.rig.scripts import later
from tests.rig.site import until
from tests.train.night import allow_merging, gates, merged, open_pulls, settle


def give_verdicts(site, verdicts):
    with site.project.store.write() as ledger:
        for key, verdict in verdicts.items():
            evidence = Evidence(verdict=verdict, base=Counts(commit="a"), head=Counts(commit="b"))
            ledger.save(ledger.task("app", str(key)).but(evidence=evidence))


def test_neither_the_settings_nor_the_flag_merges_alone(hub, github):
    pulls = open_pulls(hub, 1, merge={"when": "gated"})
    github.review(pulls[1], "APPROVED")
    github.comment(pulls[1], "/subsched merge")
    settle(hub)
    assert "no train takes #1" in hub.launch(1, Stage.MERGE).message
    assert "--allow-merge" in github.comments(pulls[1])[-1].body
    allow_merging(hub, "never")
    settle(hub)
    assert (merged(hub), gates(hub)) == ([], 0)


def test_each_policy_takes_its_verdicts_and_whatever_is_approved(hub, github):
    pulls = open_pulls(hub, 5)
    give_verdicts(hub, {1: "proven", 2: "unproven", 3: "changed", 4: "weakened", 5: "changed"})
    for key in (4, 5):
        github.review(pulls[key], "APPROVED")
    for when, landed in {"approved": [5], "proven": [1, 5], "gated": [1, 2, 5]}.items():
        allow_merging(hub, when)
        settle(hub)
        assert merged(hub) == landed
    assert "its verdict is changed, so it waits for a writer's approval" in hub.reason(3)
    assert "weakened" in hub.reason(4)


def test_only_a_writers_standing_approval_of_that_change_counts(clone, forge):
    pulls = open_pulls(clone, 4)
    forge.review(pulls[1], "APPROVED", by="outsider")
    forge.dismiss(pulls[2], forge.review(pulls[2], "APPROVED"))
    forge.review(pulls[3], "APPROVED")
    forge.comment(pulls[3], "Please rename it", by="reviewer")
    settle(clone)
    forge.review(pulls[4], "APPROVED")
    allow_merging(clone, "approved")
    settle(clone)
    assert merged(clone) == [4]
    assert all("waits for a writer's approval" in clone.reason(key) for key in (1, 2, 3))


OBSTACLES = {
    "is a draft": lambda github, pull: setattr(github.pulls[pull], "draft", True),
    "reviewer has asked for changes": lambda github, pull: github.review(pull),
    "its CI has failed (lint)": lambda github, pull: github.check("subsched/issue-1", "lint"),
    "its CI is running": lambda github, pull: github.check("subsched/issue-1", "lint", None),
    "without a result": lambda github, pull: github.check("subsched/issue-1", "lint", "cancelled"),
    "its CI has yet to start": lambda github, pull: github.check("main", "lint", "success"),
    "a commit that was not gated": lambda github, pull: github.commit("subsched/issue-1", {"more": "x"}),
    "has commented on the issue": lambda github, pull: github.comment(1, "It must be blue, too"),
    "aimed at release": lambda github, pull: (
        github.commit("release", {"r": ""}),
        github.edit_pull(pull, base="release"),
    ),
    "approved with a reservation": lambda github, pull: github.review(pull, "APPROVED", "Fine, but mend the typo"),
    "the issue has been edited": lambda github, pull: github.edit_issue(1, body="It must do the opposite"),
    "its issue is closed": lambda github, pull: github.close_issue(1),
}


@pytest.mark.parametrize("words", OBSTACLES)
def test_the_policy_leaves_what_is_in_doubt_and_says_why(hub, github, words):
    pulls = open_pulls(hub, 1)
    allow_merging(hub, "never")
    OBSTACLES[words](github, pulls[1])
    hub.configure(merge={"when": "gated"})  # with no poll since
    hub.drain()
    assert (merged(hub), gates(hub)) == ([], 0)
    hub.poll()
    assert words in hub.reason(1)


def test_a_writers_command_merges_that_head_under_the_grant(clone, forge):
    pulls = open_pulls(clone, 4)
    allow_merging(clone, "never")
    forge.comment(pulls[1], "/subsched merge", by="reviewer")
    forge.comment(pulls[2], "/subsched merge", by="outsider")
    forge.comment(pulls[3], "/subsched merge", by="reviewer")
    forge.comment(pulls[4], "/subsched merge after you have renamed it", by="reviewer")
    clone.poll()
    pushed = forge.commit("subsched/issue-3", {"more": "x"})
    until(lambda: (clone.poll(), clone.project.task("3").pr.head)[1] == pushed)
    clone.drain()
    assert merged(clone) == [1]
    assert "says more than" in forge.comments(pulls[4])[-1].body


def test_a_request_overrides_an_older_objection_and_not_a_newer_one(hub, github):
    pulls = open_pulls(hub, 2)
    allow_merging(hub, "never")
    github.review(pulls[1])
    for key in (1, 2):
        github.comment(pulls[key], "/subsched merge")
    hub.poll()
    github.review(pulls[2])
    hub.drain()
    assert merged(hub) == [1]


def test_the_operator_sets_aside_only_an_objection_that_was_shown(hub, github):
    pulls = open_pulls(hub, 1)
    allow_merging(hub, "never")
    github.review(pulls[1])
    merging.ask(hub.project, ["1"])
    hub.drain()
    assert "reviewer has asked for changes; `subsched merge 1` merges it all the same" in hub.reason(1)
    assert merging.all_ready(hub.project.situation())[0] == []
    merging.ask(hub.project, ["1"])
    assert hub.drain() == {"1": "COMPLETE"}


def test_a_request_can_be_taken_back(hub, github):
    pulls = open_pulls(hub, 5)
    allow_merging(hub, "never")
    comments = {key: github.comment(pull, "/subsched merge") for key, pull in pulls.items()}
    hub.poll()
    github.edit_comment(comments[1], "Do not merge this")
    github.delete_comment(comments[2])
    github.close_issue(3, "not_planned")
    github.close_pull(pulls[4])
    hub.poll()
    github.reopen_pull(pulls[4])
    settle(hub)
    assert merged(hub) == [5]


def test_an_order_that_does_not_fit_asks_for_nothing(hub, github):
    open_pulls(hub, 2)
    hub.cli("cancel", 2)
    assert "#2 is cancelled" in hub.cli("merge", 1, 2, code=1).err
    assert "there is no task #9" in hub.cli("merge", 9, code=1).err
    assert "--all" in hub.cli("merge", code=2).err
    assert "nothing to revert" in hub.cli("merge", "--revert", code=1).err
    assert hub.project.task("1").approvals.merge is None


def test_all_leaves_out_what_needs_an_order_of_its_own(hub, github):
    open_pulls(hub, 3)
    give_verdicts(hub, {1: "weakened"})
    github.commit("subsched/issue-2", {"more": "x"})
    hub.poll()
    tasks, left_out = merging.all_ready(hub.project.situation())
    assert [task.key for task in tasks] == ["3"]
    assert ["weakened" in left_out[0], "not gated" in left_out[1]] == [True, True]


def test_a_comment_that_only_an_earlier_home_has_heard_is_an_objection_that_the_operator_can_set_aside(hub, github):
    pulls = open_pulls(hub, 1)
    github.comment(pulls[1], "Please rename it")
    settle(hub, 2)
    shutil.rmtree(hub.home.path)
    with later(1):
        allow_merging(hub)
        settle(hub, 3)
        assert "has made an older comment" in hub.project.task("1").followup.clearance.objections[0].words
        merging.ask(hub.project, ["1"])
        settle(hub)
    assert merged(hub) == [1]


def test_a_trial_is_not_explained_as_a_merge(hub, github):
    open_pulls(hub, 2)
    [(_, trial)] = reserve_next(hub.project, or_trial=True)
    said = hub.cli("explain", trial.key).out
    assert "Review its pull request" in said
    assert "merge stage" not in said
