"""Commits are signed as the operator's are, and no quota is spent on a push that cannot succeed."""

import subprocess

import pytest

from subsched_dagster.runtime import worker_image
from subsched_dagster.runtime.environment import secret_variables
from tests.colleague.conftest import BRANCH, HELD, OPEN, open_one, said
from tests.review.scripts import by_stage, settle, stages
from tests.rig.site import CONSENT, Site, git

DEMANDS_SIGNATURES = """for commit in $(git rev-list $new --not main); do
    git cat-file commit $commit | grep -q ^gpgsig || { echo 'GH013: Commits must have verified signatures.'; exit 1; }
done"""


def sign_with_ssh(site):
    key = site.folder / "made-up-key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (signers := site.folder / "signers").write_text(f"* {key.with_suffix('.pub').read_text()}")
    for name, value in {"commit.gpgsign": "yes", "gpg.format": "ssh", "user.signingkey": "../made-up-key"}.items():
        git(site.root, "config", name, value)
    return "-c", f"gpg.ssh.allowedSignersFile={signers}"


@pytest.fixture(params=["ssh", "gpg"])
def signing(request, hub, monkeypatch, tmp_path_factory):
    """Sets up a key, and yields the options with which git verifies it."""
    git(hub.root, "config", "user.name", "Operator")
    git(hub.root, "config", "user.email", "operator@example.invalid")
    if request.param == "ssh":
        yield sign_with_ssh(hub)
        return
    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("g")))  # short, as it holds a socket
    who = "Operator <operator@example.invalid>"
    subprocess.run(["gpg", "-q", "--batch", "--passphrase", "", "--quick-gen-key", who, "ed25519"], check=True)
    git(hub.root, "config", "commit.gpgsign", "true")
    yield ()
    subprocess.run(["gpgconf", "--kill", "all"], check=True)


def three_tasks(site, forge):
    by_stage(site)
    for _ in range(3):
        forge.add_issue("A task")


def calls(site):
    return [len(site.calls(key)) for key in (1, 2, 3)]


def test_every_commit_is_signed_before_its_gate_and_stays_so(hub, github, signing):
    gate = f"sh -c 'git rev-parse HEAD >> {hub.scratch}/gated'"
    hub.configure(commits={"sign_off": True}, verification={"commands": [gate]}, dependencies={"start": "stacked"})
    github.add_hook(DEMANDS_SIGNATURES)
    by_stage(hub, implementation="(env; git config -l) > $OUT/seen; echo $SUBSCHED_TASK > $SUBSCHED_TASK.txt")
    for blockers in ([], [], [1, 2]):
        github.add_issue("A task", blocked_by=blockers)
    assert "signed with" in hub.cli("doctor").out
    hub.allow()
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}
    published = github.tip(branch := "subsched/issue-3")
    github.comment(hub.tasks()["3"]["pr"], "More")
    settle(hub)

    assert git(github.bare, "rev-parse", f"{branch}^") == published
    shown = git(github.bare, *signing, "log", "--format=%G? %an %(trailers:separator=)", f"main..{branch}")
    assert shown.splitlines() == ["G Operator Signed-off-by: Operator <operator@example.invalid>"] * 5
    assert github.tip(branch) in (hub.scratch / "gated").read_text()
    assert not any(word in (hub.scratch / "seen").read_text() for word in ("GNUPGHOME", "signingkey"))
    assert "SSH_AUTH_SOCK" in secret_variables(hub.project.store)
    assert not worker_image.is_wanted(hub.project, None)


def test_a_rule_that_shows_only_at_the_push_pauses_at_once_and_the_work_is_pushed_after_the_remedy(hub, github):
    github.add_hook(DEMANDS_SIGNATURES)
    three_tasks(hub, github)
    hub.allow()
    hub.drain()
    assert calls(hub) == [1, 0, 0]
    assert "commit.gpgsign" in hub.reason(2)

    sign_with_ssh(hub)
    hub.cli("resume")
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}
    assert calls(hub) == [1, 1, 1]


@pytest.mark.parametrize("refused", ["git-receive-pack", "POST /repos/acme/app/pulls"])
def test_a_permission_that_is_missed_only_then_pauses_too_and_a_comment_goes_on(clone, forge, refused):
    three_tasks(clone, forge)
    clone.allow()
    forge.fail(403, times=None, match=refused)
    clone.drain()
    clone.poll()
    assert calls(clone) == [1, 0, 0]
    assert "is paused" in said(forge, 1, "status")[0]

    forge.heal()
    forge.comment(1, "/subsched retry")
    assert set(settle(clone).values()) == {"READY_FOR_REVIEW"}
    assert calls(clone) == [1, 1, 1]


OBSTACLES = {
    "may not push": lambda _, github: github.permissions.update(push=False),
    "lacks the repo scope": lambda _, github: setattr(github, "scopes", ["gist"]),
    "while there is a branch subsched": lambda _, github: github.commit("subsched", {}),
    "demands signed commits": lambda _, github: github.add_rule("*", "required_signatures"),
    "lets no such branch be made": lambda _, github: github.add_rule("subsched/*", "creation"),
    "does not allow that name": lambda _, github: github.add_rule(
        "*", "branch_name_pattern", operator="regex", pattern="^(feat|fix)/"
    ),
    "set user.email": lambda _, github: github.add_rule(
        "*", "committer_email_pattern", operator="ends_with", pattern="@example.com"
    ),
    "cannot be signed": lambda hub, _: (sign_with_ssh(hub), (hub.folder / "made-up-key").unlink()),
}


@pytest.mark.parametrize("words", OBSTACLES)
def test_what_would_refuse_every_push_is_found_before_the_first_agent(hub, github, words):
    OBSTACLES[words](hub, github)
    three_tasks(hub, github)
    assert words in hub.cli("doctor", code=1).out
    ran = hub.cli("allow", *CONSENT)
    assert words in ran.out + ran.err
    settle(hub)
    assert calls(hub) == [0, 0, 0]
    assert words in hub.reason(3)


def test_a_rule_for_other_branches_or_one_that_may_be_bypassed_stops_nothing(hub, github):
    github.add_rule("main", "pull_request")
    github.add_rule("*", "non_fast_forward")
    hub.cli("doctor")
    github.add_rule("*", "creation", may_bypass=True)
    open_one(hub, github)


@pytest.mark.parametrize("rule", [{"enable_push": False}, {"enable_push": True, "require_signed_commits": True}])
def test_giteas_branch_protection_is_found_too_and_another_prefix_mends_it(gitea, tmp_path, rule):
    gitea.api("POST", "/branch_protections", rule_name="subsched/*", **rule)
    with Site(tmp_path, gitea) as site:
        three_tasks(site, gitea)
        assert "the branch protection subsched/*" in site.cli("doctor", code=1).out
        site.allow()
        site.drain()
        assert calls(site) == [0, 0, 0]
        site.configure(github={"pull_requests": {"branch_prefix": "bot/"}})
        site.cli("resume")
        assert set(site.drain().values()) == {"READY_FOR_REVIEW"}


def test_a_missing_workflow_scope_holds_one_task_whose_commit_is_pushed_afterwards(hub, github):
    refusal = "refusing to allow a Personal Access Token to create or update workflow without \\`workflow\\` scope"
    github.add_hook(f'echo "{refusal}"; exit 1')
    by_stage(hub)
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    assert settle(hub) == HELD
    assert "pushes the same commit" in said(github, 1, "hold")[0]
    gated = hub.project.task("1").commits.verified

    github.add_hook(None)
    github.comment(1, "/subsched retry")
    assert settle(hub) == OPEN
    assert github.tip(BRANCH) == gated
    assert stages(hub) == ["implementation"]


def test_a_refusal_of_one_change_pauses_nothing_and_leaves_no_branch_behind(hub, github):
    github.add_hook("! git cat-file -e $new:file-1.txt 2>/dev/null || exit 1")
    three_tasks(hub, github)
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN", "2": "READY_FOR_REVIEW", "3": "READY_FOR_REVIEW"}
    assert github.tip("subsched/issue-0") is None
