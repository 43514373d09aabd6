from concurrent.futures import ThreadPoolExecutor

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.stages.pull_request import MAX_REGATES
from subsched_dagster.text import without_closing_keywords
from tests.rig.site import WRITE_A_FILE, git

BRANCH = "subsched/issue-1"
UNTIL_DELIVERY = (Stage.IMPLEMENTATION, Stage.VERIFICATION)


@pytest.fixture
def queued(hub, github):
    github.add_issue("A task")
    hub.allow()
    return hub


def is_ancestor(github, commit, branch):
    return git(github.bare, "merge-base", commit, branch) == commit


def test_g1_the_operators_checkout_neither_leaks_nor_changes(queued, github):
    queued.commit({"unpushed.txt": "mine"})
    (queued.root / "README.md").write_text("dirty")
    (queued.root / "staged.txt").write_text("staged")
    git(queued.root, "add", "staged.txt")

    def everything():
        return {path: path.read_bytes() for path in queued.root.rglob("*") if path.is_file()}

    before = everything()
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "diff", "--name-only", "main", BRANCH) == "file-1.txt"
    assert everything() == before


def test_g6_nothing_pushed_closes_an_issue(queued, github):
    other = github.add_issue("Must stay open", labels=())
    messages = ["Closes: #2", "fix: #2", "Fixes acme/app#2", "resolves https://github.com/acme/app/issues/2"]
    commits = "; ".join(f"echo {n} > f; git add f; git commit -qm '{text}'" for n, text in enumerate(messages))
    queued.agent(f"{commits}; touch more; echo This fixes '#2'")
    github.edit_issue(1, title="Fix #2 properly")
    queued.drain()
    assert [message.strip() for message in github.messages(BRANCH)[:5]] == [
        "Add more\n\nCommitted by subsched for #1.",
        "Refs https://github.com/acme/app/issues/2",
        "Refs acme/app#2",
        "Refs #2",
        "Refs #2",
    ]
    github.merge(3)
    assert github.issues[other].state == "open"


@pytest.mark.parametrize("text", ["fix: handle #12 style input", "prefixes #3", "Fix the parser", "fixture #2"])
def test_other_messages_are_left_alone(text):
    assert without_closing_keywords(text) == text


def test_g7_a_base_that_moves_after_the_gate_is_rebased_on_and_gated_again(queued, github):
    queued.configure(verification={"commands": [f"sh -c 'git rev-parse HEAD >> {queued.scratch}/gated'"]})
    queued.launch(1, *UNTIL_DELIVERY)
    moved = github.commit("main", {"other.txt": "new"})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "rev-parse", f"{BRANCH}^") == moved
    assert (queued.scratch / "gated").read_text().split()[-1] == github.tip(BRANCH)
    assert len(queued.calls(1)) == 1


def test_g7_a_conflict_is_held_naming_the_files_and_a_note_redoes_the_work(queued, github):
    queued.agent("echo agent >> README.md; touch clean.txt")
    queued.launch(1, Stage.IMPLEMENTATION)
    github.commit("main", {"README.md": "person\n"})
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert "conflicts in README.md;" in queued.reason(1)
    assert github.tip(BRANCH) is None
    queued.cli("resolve", 1, "--note", "Keep both")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert github.read(BRANCH, "README.md") == "person\nagent\n"


def test_g8_sixteen_workspaces_are_made_at_once_while_the_base_moves(hub, github):
    hub.configure(execution={"concurrency": 16})
    keys = [str(github.add_issue(f"Task {number}")) for number in range(16)]
    hub.allow()
    with ThreadPoolExecutor(16) as pool:
        reports = pool.map(lambda key: hub.launch(key, Stage.IMPLEMENTATION), keys)
        for number in range(10):
            github.commit("main", {"moving.txt": str(number)})
        assert all(report.facts for report in reports)
    for key in keys:
        git(hub.project.workspace(key).path, "fsck", "--strict")
        assert git(hub.project.workspace(key).path, "status", "--porcelain") == f"?? file-{key}.txt"
    assert [*hub.project.repository.path.rglob("*.lock"), *hub.project.folder.glob("workspaces/**/*.lock")] == []


@pytest.mark.parametrize("done", [(), (Stage.IMPLEMENTATION,), UNTIL_DELIVERY], ids=len)
@pytest.mark.parametrize("base_moves", [False, True])
def test_g10_a_persons_commit_on_the_branch_is_kept_and_built_on(queued, github, done, base_moves):
    if done:
        queued.launch(1, *done)
    theirs = github.commit(BRANCH, {"person.txt": "mine"})
    base = github.commit("main", {"other.txt": "new"}) if base_moves else github.tip("main")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert is_ancestor(github, theirs, BRANCH)
    assert is_ancestor(github, base, BRANCH)
    assert git(github.bare, "diff", "--name-only", "main", BRANCH).split() == ["file-1.txt", "person.txt"]


def test_a_workspace_with_no_work_moves_to_the_fresh_base(queued, github):
    queued.agent("[ $CALL != 1 ] && cp other.txt copy.txt")
    queued.step()
    github.commit("main", {"other.txt": "new"})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert github.read(BRANCH, "copy.txt") == "new"


@pytest.mark.parametrize(
    "script",
    [
        "git add -f .ai && git commit -qm Notes",
        "rm .git/info/exclude; mkdir __pycache__; touch __pycache__/x.pyc",
        "git commit -q --amend -m Rewritten",
        "git switch -q --orphan other; git checkout -q origin/main -- .",
        "git switch -qc side; touch x; git add x; git commit -qm X; git switch -q -; git merge -q --no-ff side; rm x",
        "touch .git/index.lock",
    ],
)
def test_whatever_the_agent_does_with_git_only_its_change_is_pushed(queued, github, script):
    queued.agent(f"{script}; {WRITE_A_FILE}")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert is_ancestor(github, github.tip("main"), BRANCH)
    assert git(github.bare, "diff", "--name-only", "main", BRANCH) == "file-1.txt"
    assert ".ai/" not in git(github.bare, "log", "--name-only", "--format=", BRANCH)


def test_a_ruined_repository_is_held_and_its_files_are_kept(queued):
    queued.agent(f"{WRITE_A_FILE}; [ $CALL != 1 ] || rm -rf .git")
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    (kept,) = queued.project.folder.glob("workspaces/1/*broken*/file-1.txt")
    assert str(kept.parent) in queued.reason(1)
    queued.cli("resolve", 1, "--note", "Again")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}


def test_a_commit_that_fails_fsck_is_refused(queued):
    tree = "$(printf '040000 tree %s\\t.git\\n' $(git rev-parse HEAD^{tree}) | git mktree)"
    queued.agent(
        f"git reset -q --soft $(git commit-tree HEAD^{{tree}} -m Hide -p $(git commit-tree {tree} -m Bad -p HEAD))"
    )
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert "hasDotgit" in queued.reason(1)


@pytest.mark.parametrize(
    "then",
    ["true", "git -C sub add .; git -C sub -c user.name=a -c user.email=b commit -qm In", "git init -q sub/deep"],
)
@pytest.mark.parametrize("commit", ["true", "git add -A; git commit -qm Out"])
def test_the_files_of_a_nested_repository_are_delivered_as_files(queued, github, then, commit):
    queued.agent(f"git init -q sub; mkdir sub/deep; echo x > sub/deep/x.py; {then}; {commit}; true")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "diff", "--name-only", "main", BRANCH) == "sub/deep/x.py"


@pytest.mark.parametrize("busy", [False, True])
def test_a_commit_that_was_dropped_from_the_base_does_not_come_back(queued, github, busy):
    before = github.tip("main")
    github.commit("main", {"secret.txt": "oops"})
    queued.launch(1, *UNTIL_DELIVERY)
    for number in range(MAX_REGATES if busy else 0):
        github.commit("main", {"moving.txt": str(number)})
        queued.launch(1, Stage.PULL_REQUEST)
        queued.launch(1, Stage.VERIFICATION)
    git(github.bare, "update-ref", "refs/heads/main", before)
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert git(github.bare, "rev-parse", f"{BRANCH}^") == before


def test_a_rejected_push_holds_one_task_and_its_remedy_leaves_no_trace(queued, github):
    queued.agent("if [ $CALL = 1 ]; then touch huge.bin; else rm huge.bin; touch small.txt; fi")
    github.fail(413, match="git-receive-pack")
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert queued.project.situation().project.downtimes == {}
    queued.cli("resolve", 1, "--note", "Drop the binary")
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}
    assert "413" in queued.prompt(1, 2)
    assert git(github.bare, "log", "--name-only", "--format=", f"main..{BRANCH}") == "small.txt"


def test_a_persons_branch_that_conflicts_with_the_base_costs_no_agent_call(queued, github):
    github.commit(BRANCH, {"README.md": "branch"})
    github.commit("main", {"README.md": "base"})
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert "merge the base into it" in queued.reason(1)
    assert queued.calls(1) == []


@pytest.mark.parametrize(
    "withdraw", [lambda github: github.close_issue(1), lambda github: github.set_labels(1, ["security-sensitive"])]
)
def test_an_issue_withdrawn_during_the_pass_is_not_pushed(queued, github, withdraw):
    github.on("GET /repos/acme/app/pulls", lambda: withdraw(github))
    queued.drain()
    assert len(queued.calls(1)) == 1
    assert github.tip(BRANCH) is None
