"""The forge's own rules for the base: obeyed, and never got round."""

import pytest

from tests.train.night import allow_merging, gates, merged, open_pulls, settle


def test_a_token_that_could_bypass_a_ruleset_waits_for_it(hub, github):
    pulls = open_pulls(hub, 1)
    github.add_rule("main", "pull_request", True, required_approving_review_count=1, allowed_merge_methods=["rebase"])
    allow_merging(hub)
    hub.drain()
    assert "protection is not satisfied" in hub.reason(1)
    github.review(pulls[1], "APPROVED")
    hub.poll()
    github.merging.unknown_reads = 4
    hub.drain()
    assert github.merging.merged == [(pulls[1], github.tip("subsched/issue-1"), "rebase")]


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_giteas_protection_binds_its_administrator(clone, gitea):
    pulls = open_pulls(clone, 2)
    gitea.api("POST", "/branch_protections", rule_name="main", required_approvals=1, block_on_outdated_branch=True)
    allow_merging(clone)
    clone.drain()
    assert "main takes 1 approval" in clone.reason(1)
    for pull in pulls.values():
        gitea.review(pull, "APPROVED")
    for _ in range(6):
        if merged(clone) != [1, 2]:
            settle(clone)
    assert merged(clone) == [1, 2]


def test_a_base_that_wants_branches_up_to_date_gets_them_rebased(hub, github):
    pulls = open_pulls(hub, 2)
    github.add_rule("main", "required_status_checks", True, strict_required_status_checks_policy=True)
    before = github.tip("subsched/issue-2")
    allow_merging(hub)
    settle(hub)
    assert [each[:2] for each in github.merging.merged][1] == (pulls[2], github.tip("subsched/issue-2"))
    assert github.tip("subsched/issue-2") != before


def test_a_method_that_is_off_or_a_refusal_is_said_once_and_not_tried_again(hub, github):
    pulls = open_pulls(hub, 1)
    github.merging.methods = {"merge"}
    allow_merging(hub, method="squash")
    settle(hub)
    assert "merge.method is squash, and the repository allows only merge" in hub.reason(1)
    hub.configure(merge={"method": None})
    github.fail(405, match="PUT /repos")
    settle(hub, 2)
    assert ("GitHub refused the merge" in hub.reason(1), merged(hub), gates(hub)) == (True, [], 1)
    github.comment(pulls[1], "/subsched merge")
    settle(hub)
    assert [each[2] for each in github.merging.merged] == ["merge"]


def test_a_head_that_moves_at_the_last_moment_is_not_merged(hub, github):
    open_pulls(hub, 1)
    allow_merging(hub)
    merge = github.merging.merge

    def after_a_push(pull, fields):
        github.commit("subsched/issue-1", {"late.txt": "x"})
        return merge(pull, fields)

    github.merging.merge = after_a_push
    settle(hub, 2)
    assert (merged(hub), "not gated" in hub.reason(1)) == ([], True)


def test_a_merge_queue_gets_the_batch_and_gives_back_what_may_no_longer_go(hub, github):
    pulls = open_pulls(hub, 4)
    github.add_rule("main", "merge_queue", True)
    allow_merging(hub)
    settle(hub, 2)
    assert ([pull.number for pull in github.merging.queue], merged(hub)) == (list(pulls.values()), [])
    assert "it is in the merge queue" in hub.reason(1)
    github.comment(pulls[2], "Rename it, please")
    github.check("subsched/issue-4", "lint")
    github.merging.queue.pop(2)
    hub.poll()
    github.run_queue()
    hub.cli("cancel", 2)
    gates(hub)
    assert settle(hub) == {"1": "COMPLETE", "2": "CANCELLED", "3": "READY_FOR_REVIEW", "4": "READY_FOR_REVIEW"}
    assert ("taken out of the merge queue" in hub.reason(3), gates(hub)) == (True, 1)
