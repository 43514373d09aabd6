"""COMPLETE means that the gated change, and only it, was delivered."""

import pytest

from tests.rig.site import CONSENT, WRITE_A_FILE, git

BRANCH = "subsched/integration"
AFTER_A = {"id": "b", "description": "Build on it", "depends_on": ["a"]}
TIDY = "sh -c 'sed -i s/untidy/tidy/ *.md'"


def delivered(site):
    return git(site.root, "ls-tree", "-r", "--name-only", BRANCH).split()


def change(site):
    return git(site.root, "diff", "--name-only", "main", BRANCH).split()


def test_what_a_gate_mends_is_committed_and_gated_again(site):
    site.configure(verification={"commands": [TIDY, f"sh -c 'git rev-parse HEAD >> {site.scratch}/gated'"]})
    site.agent("echo untidy > code.md")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("code.md") == "tidy"
    assert (site.scratch / "gated").read_text().split() == git(site.root, "rev-parse", f"{BRANCH}^", BRANCH).split()
    assert len(site.calls("a")) == 1


@pytest.mark.parametrize(
    ("command", "reason"),
    [("test ! -e new.txt || echo more >> new.txt", "every time"), ("mv new.txt other.txt", "deletes or rewrites")],
)
def test_a_gate_whose_rewrites_cannot_be_delivered_has_failed(site, command, reason):
    site.configure(verification={"commands": [f"sh -c '{command}'"]}, execution={"max_verification_failures": 1})
    site.agent("touch new.txt")
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert reason in site.reason("a")


def test_a_gate_that_undoes_the_whole_change_has_failed(site):
    undo = "sh -c 'echo An app. > README.md'"
    site.configure(verification={"commands": [undo]}, execution={"max_verification_failures": 1})
    site.agent("echo More >> README.md")
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "undoes the whole change" in site.reason("a")


def test_a_gate_that_cleans_and_regenerates_a_file_has_changed_nothing(site):
    site.configure(verification={"commands": ["rm -f made.txt", "sh -c 'echo same > made.txt'"]})
    site.agent("echo same > made.txt")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("made.txt") == "same"


def test_a_gate_that_rewrites_the_base_too_pauses_the_project(site):
    site.commit({"old.md": "untidy\n"})
    site.configure(verification={"commands": [TIDY]})
    site.allow_tasks("a")
    site.drain()
    assert "rewrites old.md on subsched/integration too" in site.reason("a")
    assert change(site) == []


def test_what_the_setup_rewrites_is_neither_gated_nor_delivered(site):
    setup, gate = "sh -c 'echo noise >> README.md'", "sh -c '! grep noise README.md'"
    site.commit({"edited.txt": ""})
    site.configure(verification={"setup": [setup], "commands": [gate]}, execution={"max_agent_failures": 3})
    site.agent("[ $CALL = 1 ] || echo $CALL >> edited.txt; [ $CALL = 3 ]")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert change(site) == ["edited.txt"]
    assert site.delivered("edited.txt") == "2\n3"


@pytest.mark.parametrize(
    "merge", [["merge", "-q", BRANCH], ["merge", "-q", "--squash", BRANCH]], ids=["merged", "squashed"]
)
@pytest.mark.parametrize("deleted", [False, True])
def test_the_second_night_starts_on_todays_code(site, merge, deleted):
    first = [{"id": "a", "command": "echo 1 > f"}, {"id": "a2", "command": "echo 2 > f", "depends_on": ["a"]}]
    site.allow_tasks(*first)
    site.drain()
    git(site.root, *merge)
    git(site.root, "commit", "-qm", "Merge", "--allow-empty")
    site.commit({"f": "by day\n"})
    if deleted:
        git(site.root, "branch", "-D", BRANCH)
    site.allow_tasks(*first, {"id": "b", "command": "cp f seen", "depends_on": ["a"]})
    assert site.drain()["b"] == "COMPLETE"
    assert site.delivered("seen") == "by day"


def test_unmerged_work_is_kept_and_the_operator_is_told_what_the_branch_lacks(site):
    site.allow_tasks("a")
    site.drain()
    site.commit({"new.txt": "by day\n"})
    ran = site.cli("allow", *CONSENT, "--manifest", site.manifest("b"))
    assert "has unmerged work" in ran.out + ran.err
    assert "file-a.txt" in delivered(site)


def test_a_task_waits_for_a_person_if_its_blockers_work_is_gone(site):
    site.allow_tasks("a")
    site.drain()
    git(site.root, "branch", "-D", BRANCH)
    ran = site.cli("allow", *CONSENT, "--manifest", site.manifest("a", AFTER_A, "c"))
    assert site.drain() == {"a": "COMPLETE", "b": "NEEDS_HUMAN", "c": "COMPLETE"}
    assert "lacks the work of its blocker a" in site.reason("b")
    assert site.calls("b") == []
    git(site.root, *(ran.out + ran.err).partition("To have it back: git ")[2].splitlines()[0].split())
    site.cli("resolve", "b", "--note", "It is back")
    assert site.drain()["b"] == "COMPLETE"
    assert "file-a.txt" in delivered(site)


@pytest.mark.parametrize(
    "script",
    [
        "git reset -q --hard HEAD~1",
        "git checkout -q HEAD~1",
        "git switch -q --orphan other",
        "git sparse-checkout set --no-cone /README.md /file-b.txt",
    ],
)
def test_an_agent_that_leaves_its_base_behind_undoes_nothing(site, script):
    site.agent(f"[ $SUBSCHED_TASK = a ] || {script}; {WRITE_A_FILE}")
    site.allow_tasks("a", AFTER_A)
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert delivered(site) == ["README.md", "file-a.txt", "file-b.txt"]


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("git rm -q old.txt; touch new; git add new; git commit -q --amend -m Amended", ["new", "old.txt"]),
        ("echo 2 > old.txt; git commit -qa --amend -m Amended", ["old.txt"]),
        ("git reset -q --soft HEAD~1; echo 2 >> old.txt", ["old.txt"]),
        ("git rm -q --cached old.txt; echo old.txt > .gitignore", [".gitignore", "old.txt"]),
        ("echo made > .gitignore; touch made; git add -f made", [".gitignore", "made"]),
        ("git worktree add -q --detach .worktrees/base; touch new", ["new"]),
    ],
)
def test_the_change_is_delivered_as_the_agent_made_it(site, script, changed):
    site.commit({"old.txt": "1\n"})
    site.agent(script)
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert change(site) == changed
    assert git(site.root, "rev-parse", f"{BRANCH}^") == git(site.root, "rev-parse", "main")


def test_a_second_attempt_on_a_new_branch_keeps_the_first(site):
    site.configure(verification={"commands": ["sh -c 'test ! -e feature || test -e fix'"]})
    site.agent("if [ $CALL = 1 ]; then touch feature; else git checkout -qb other HEAD~1; touch fix; fi")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert change(site) == ["feature", "fix"]


def test_an_agent_may_take_back_its_own_commit(site):
    site.configure(verification={"commands": ["test ! -e bad"]})
    site.agent("if [ $CALL = 1 ]; then touch bad; else git reset -q --hard HEAD~1; touch good; fi")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert change(site) == ["good"]


COMMIT = "touch work; git add work; git commit -qm Work"


@pytest.mark.parametrize(
    ("aside", "named", "fetch_it"),
    [
        (f"git checkout -qb side; {COMMIT}; git checkout -q -", "the branch side", "git merge -q side"),
        (f"git checkout -q --detach; {COMMIT}; git checkout -q -", "the commit", "git merge -q HEAD@{1}"),
        ("touch work; git stash -q -u", "stash@{0}", "git stash apply -q"),
    ],
)
def test_work_left_beside_the_branch_goes_back_to_the_agent(site, aside, named, fetch_it):
    site.agent(f"if [ $CALL = 1 ]; then {aside}; touch note; else {fetch_it}; fi")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert f"it left work in {named}" in site.prompt("a", 2)
    assert change(site) == ["note", "work"]


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("touch new", ["new"]),
        ("touch new *.txt; git add -A; git commit -qm New", ["new"]),
        ("echo '*.md text' >> .gitattributes", [".gitattributes"]),
        ("sed -i 's/\\r//' 'd s.txt'", ["d", "s.txt"]),
        ("echo '*.md text' >> .gitattributes; git add --renormalize .", [".gitattributes", "dos.md"]),
    ],
)
def test_line_endings_change_only_where_the_agent_changed_them(site, script, changed):
    site.commit({"d s.txt": "a\r\nb\r\n", "mixed.txt": "a\r\nb\n", "dos.md": "a\r\n"})
    site.commit({".gitattributes": "*.txt text eol=crlf\n"})
    site.agent(script)
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert change(site) == changed


def test_a_line_added_to_a_file_that_breaks_its_attributes_is_one_line(site):
    site.commit({"dos.txt": "a\r\nb\r\n"})
    site.commit({".gitattributes": "*.txt text eol=crlf\n"})
    site.agent(r"printf 'c\r\n' >> dos.txt")
    site.allow_tasks("a")
    site.drain()
    assert git(site.root, "diff", "--numstat", "main", BRANCH) == "1\t0\tdos.txt"


def test_an_agents_commit_pings_no_one_and_steers_no_terminal(site):
    message, author = r"Ask @team \033[2J\033]0;title\007 about a@b.example", r"Bo\033[31mss\007y <a@b.example>"
    site.agent(f"""touch f; git add f; git commit -q --author "$(printf '{author}')" -m "$(printf '{message}')" """)
    site.allow_tasks("a")
    site.drain()
    assert (
        git(site.root, "log", "-1", "--format=%an: %B", BRANCH) == "Bossy: Ask @\u200bteam ]0;title about a@b.example"
    )
