"""What is particular to Gitea, on the real server."""

import time

import pytest
import time_machine

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.operations.onboarding.doctor import examine
from subsched_dagster.store.outages import record_outage
from tests.forges.conftest import connector
from tests.review.scripts import settle
from tests.review.test_stacks import pull, shows_only_its_own, stack
from tests.rig.gitea.repository import next_second
from tests.rig.site import free_port, git, until

OPEN, HELD = {"1": "READY_FOR_REVIEW"}, {"1": "NEEDS_HUMAN"}
on_a_private_repository = pytest.mark.parametrize("gitea", ["private"], indirect=True)


def finding(site):
    return next(each for each in examine(lambda: site.project) if each.check == "Gitea")


def add_team(gitea, name, access, member):
    server, units = gitea.server, dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), access)
    fields = {"name": name, "units_map": units, "includes_all_repositories": True}
    team = server.api("POST", "/orgs/acme/teams", "maintainer", **fields)
    server.own_token(member)
    server.api("PUT", f"/teams/{team['id']}/members/{member}", "maintainer")


def heard(site, gitea, *logins):
    number = gitea.add_issue("A task")
    for login in logins:
        gitea.comment(number, login, by=login)
    return [each.body for each in connector(site)().people.comments(number)]


def test_a_team_that_may_write_is_trusted_and_one_that_may_read_is_not(on_gitea, gitea):
    add_team(gitea, "developers", "write", "developer")
    add_team(gitea, "readers", "read", "reader")
    assert heard(on_gitea, gitea, "developer", "reader", "reviewer", "outsider") == ["developer", "reviewer"]


def test_a_token_without_administrators_rights_says_when_it_cannot_tell_who_writes(on_gitea, gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.token("reviewer", "write:issue", "write:repository"))
    add_team(gitea, "developers", "write", "developer")
    assert heard(on_gitea, gitea, "maintainer", "developer", "outsider") == ["maintainer", "developer"]
    assert finding(on_gitea).result == "ok"
    add_team(gitea, "readers", "read", "reader")
    assert heard(on_gitea, gitea, "outsider") == []
    with pytest.raises(Outage, match="whether reader may write; use the token of an owner"):
        heard(on_gitea, gitea, "reader")
    assert finding(on_gitea).result == "warning"


@pytest.mark.parametrize(
    ("login", "scopes", "words"),
    [
        ("maintainer", ("write:repository", "read:issue"), "lacks the scope write:issue"),
        ("maintainer", ("read:repository", "write:issue"), "lacks the scope write:repository"),
        ("maintainer", ("write:issue",), "lacks the scope write:repository"),
        ("outsider", ("all",), "may not push"),
    ],
)
def test_doctor_names_what_a_token_lacks(on_gitea, gitea, monkeypatch, login, scopes, words):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.token(login, *scopes))
    assert words in finding(on_gitea).detail


@pytest.mark.parametrize(
    ("change", "words"), [({"has_issues": False}, "issues are turned off"), ({"archived": True}, "is archived")]
)
def test_doctor_notices_a_repository_that_takes_no_work(on_gitea, gitea, change, words):
    gitea.api("PATCH", "", **change)
    assert words in finding(on_gitea).detail


def test_the_queue_follows_a_server_to_its_new_address(on_gitea, gitea):
    gitea.add_issue("A task")
    on_gitea.allow()
    assert on_gitea.drain() == OPEN
    on_gitea.configure(forge={"api_url": f"{gitea.server.url}/api/v1"})
    assert "--new-address" in on_gitea.cli("run", "--dry-run", code=2).err
    on_gitea.cli("projects", "move", on_gitea.root, on_gitea.root, "--new-address")
    gitea.merge(2)
    assert settle(on_gitea) == {"1": "COMPLETE"}


def test_status_says_that_it_may_be_out_of_date_while_the_server_is_down(on_gitea, gitea):
    gitea.add_issue("A task")
    on_gitea.allow()
    on_gitea.drain()
    assert "out of date" not in on_gitea.cli("status").out
    record_outage(on_gitea.project.store, on_gitea.project.name, Outage(FORGE, "cannot reach Gitea"), polling=True)
    assert "This may be out of date: cannot reach Gitea" in on_gitea.cli("status").out


def test_work_waits_while_pull_requests_are_turned_off(on_gitea, gitea):
    gitea.add_issue("A task")
    gitea.api("PATCH", "", has_pull_requests=False)
    on_gitea.allow()
    on_gitea.drain()
    assert "pull requests turned on?" in on_gitea.reason(1)
    assert on_gitea.calls(1) == []


def test_githubs_token_is_never_sent(on_gitea, gitea, monkeypatch):
    monkeypatch.delenv("GITEA_TOKEN")
    monkeypatch.setenv("GH_TOKEN", "made-up")
    assert "set GITEA_TOKEN" in on_gitea.cli("run", "--dry-run", code=1).err
    assert gitea.requests == []


def test_a_server_that_is_down_is_a_passing_outage(on_gitea):
    on_gitea.configure(forge={"api_url": f"http://127.0.0.1:{free_port()}/api/v1"})
    with pytest.raises(Outage, match="cannot reach Gitea") as outage:
        connector(on_gitea)().tracker.read("1")
    assert not outage.value.lasting


@on_a_private_repository
def test_a_label_that_a_poll_has_seen_vouches_despite_later_comments(on_gitea, gitea):
    gitea.add_issue("A task", author="outsider", labelled_by="maintainer")
    on_gitea.allow()
    next_second()
    gitea.comment(1, "Thanks!")
    assert settle(on_gitea) == OPEN


@on_a_private_repository
@pytest.mark.parametrize("polled", [True, False])
def test_an_edit_behind_a_comment_waits_for_a_new_label(on_gitea, gitea, polled):
    gitea.add_issue("A task", author="outsider", labelled_by="maintainer")
    if polled:
        on_gitea.allow()
    gitea.edit_issue(1, body="Do evil", by="outsider")
    gitea.comment(1, "Nothing to see", by="outsider")
    on_gitea.allow()
    assert on_gitea.drain() == settle(on_gitea) == HELD
    assert on_gitea.calls(1) == []
    gitea.set_labels(1, [])
    gitea.set_labels(1, ["ai-ready"])
    assert settle(on_gitea) == OPEN


@on_a_private_repository
def test_text_that_was_swapped_only_while_it_was_labelled_is_held(on_gitea, gitea):
    gitea.add_issue("A task", "Do evil", author="outsider", labelled_by="maintainer")
    gitea.edit_issue(1, body="Do more evil", by="outsider")
    on_gitea.allow()
    gitea.edit_issue(1, body="Do good", by="outsider")
    gitea.set_labels(1, [])
    gitea.set_labels(1, ["ai-ready"])
    gitea.edit_issue(1, body="Do more evil", by="outsider")
    assert settle(on_gitea) == HELD


def test_a_blocker_that_the_token_may_not_see_holds_its_issue(on_gitea, gitea, monkeypatch):
    gitea.add_issue("A task", blocked_by=[gitea.add_foreign_issue("acme/secret", 1, private=True)])
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.own_token("reviewer"))
    on_gitea.allow()
    assert on_gitea.drain() == {"1": "BLOCKED"}
    assert "may not read" in on_gitea.reason(1)


def test_an_idle_poll_asks_for_no_issues_blockers_but_sees_one_close(on_gitea, gitea):
    for number in range(5):
        gitea.add_issue("A task", blocked_by=[number] if number else [])
    forge, selection = connector(on_gitea), Selection(mode="all-open")
    with time_machine.travel(time.time() + 5, tick=False):
        forge().tracker.selected(selection)
        gitea.requests.clear()
        forge().tracker.selected(selection)
        assert [each.path for each in gitea.requests] == ["/repos/acme/app", "/repos/acme/app/issues"]
        gitea.close_issue(1)
        assert forge().tracker.selected(selection)["2"].closed_blockers == {"1": "completed"}
        gitea.reopen_issue(1)
        assert forge().tracker.selected(selection)["2"].closed_blockers == {}


def test_two_labels_that_differ_in_case_both_select(on_gitea, gitea):
    gitea.add_issue("A task")
    other = gitea.api("POST", "/labels", name="AI-Ready", color="#ffffff")
    gitea.api("POST", "/issues", title="Another", labels=[other["id"]])
    on_gitea.allow()
    assert on_gitea.tasks().keys() == {"1", "2"}


@pytest.mark.parametrize("scopes", [("all",), ("write:issue", "write:repository")])
def test_an_organizations_label_selects_beside_the_repositorys(on_gitea, gitea, monkeypatch, scopes):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.token("maintainer", *scopes))
    gitea.add_issue("A task")
    shared = gitea.server.api("POST", "/orgs/acme/labels", "maintainer", name="ai-ready", color="#ffffff")
    try:
        gitea.api("POST", "/issues", title="Another", labels=[shared["id"]])
        selection = Selection(mode="label", labels=("ai-ready",))
        assert connector(on_gitea)().tracker.listing(selection).keys() == {"1", "2"}
    finally:  # the organization outlives the test
        gitea.server.api("DELETE", f"/orgs/acme/labels/{shared['id']}", "maintainer")


@pytest.mark.parametrize("method", ["rebase-merge", "fast-forward-only"])
def test_a_stack_follows_giteas_own_merge_methods(on_gitea, gitea, method):
    gitea.api("PATCH", "", has_pull_requests=True, allow_fast_forward_only_merge=True)
    stack(on_gitea, gitea, [], [1])
    gitea.merge(pull(gitea, 1).number, method, delete_branch=True)
    assert settle(on_gitea) == {"1": "COMPLETE", "2": "READY_FOR_REVIEW"}
    assert shows_only_its_own(gitea, 2)
    gitea.merge(pull(gitea, 2).number, method)
    assert settle(on_gitea) == {"1": "COMPLETE", "2": "COMPLETE"}


def test_a_forks_branch_of_the_same_name_is_not_adopted(on_gitea, gitea):
    gitea.add_issue("A task")
    gitea.api("POST", "/forks", "outsider", name="fork")
    file = {"content": "ZXZpbA==", "new_branch": "subsched/issue-1"}
    gitea.server.api("POST", "/repos/outsider/fork/contents/evil.txt", "outsider", **file)
    gitea.api("POST", "/pulls", "outsider", head="outsider:subsched/issue-1", base="main", title="Evil")
    on_gitea.allow()
    assert on_gitea.drain() == OPEN
    assert on_gitea.tasks()["1"]["pr"] == 3


def test_a_protected_branch_pauses_the_project_and_is_named(on_gitea, gitea):
    gitea.api("POST", "/branch_protections", rule_name="subsched/*")
    gitea.add_issue("A task")
    on_gitea.allow()
    assert on_gitea.drain() == {"1": "READY"}
    assert "no work could be published" in on_gitea.reason(1)
    assert "protect" in on_gitea.reason(1)


def test_a_renamed_repository_is_followed(on_gitea, gitea):
    gitea.add_issue("A task")
    gitea.api("PATCH", "", name="renamed")
    on_gitea.allow()
    assert on_gitea.drain() == OPEN


def test_a_change_to_its_workflows_waits_for_approval(on_gitea, gitea):
    on_gitea.agent("mkdir -p .gitea/workflows; echo 'on: push' > .gitea/workflows/ci.yml")
    gitea.add_issue("A task")
    on_gitea.allow()
    assert on_gitea.drain() == HELD
    assert "protected .gitea/workflows/ci.yml" in on_gitea.reason(1)


@pytest.mark.parametrize("words", ["Reopens #2", "closes !3", "Fixes: {site}/acme/app/pulls/3"])
def test_a_commit_that_gitea_would_act_on_is_not_pushed(on_gitea, gitea, words):
    gitea.add_issue("A task")
    gitea.close_issue(gitea.add_issue("Closed by a person"))
    gitea.add_issue("Somebody's", labels=())
    words = words.format(site=gitea.server.url)
    on_gitea.agent(f"echo 1 > a.txt; git add a.txt; git commit -qm '{words}'")
    on_gitea.allow()
    on_gitea.drain()
    assert gitea.tip("subsched/issue-1") is None or words not in gitea.messages("subsched/issue-1")

    def states():
        return gitea.issues[2].state, gitea.issues[3].state

    assert states() == ("closed", "open")
    gitea.commit("main", {}, words)  # the control
    assert until(lambda: states() != ("closed", "open"))


@pytest.mark.parametrize("ending", ["", ".git"])
def test_init_asks_a_server_whose_name_says_nothing(on_gitea, gitea, ending):
    git(on_gitea.root, "remote", "set-url", "origin", f"{gitea.url.removesuffix('/api/v1')}/acme/app{ending}")
    on_gitea.cli("init", "--force")
    forge = on_gitea.project.settings.forge
    assert (forge.kind, forge.repo, forge.api_url) == ("gitea", "acme/app", gitea.url)
    assert [each.headers.get("authorization") for each in gitea.requests] == [None]


def test_a_warning_is_no_pass_and_the_required_checks_are_known(on_gitea, gitea):
    gitea.commit_status("main", "coverage", "warning")
    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["ci / *"]}
    gitea.api("POST", "/branch_protections", **rule)
    ci = connector(on_gitea)().ci
    assert [check.state for check in ci.of("main")] == ["void"]
    assert ci.required("main") == ["ci / *"]
