"""Workspaces borrow the base's history, are removed once delivered, and may not grow without bound."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from subsched_dagster.home import Home
from subsched_dagster.operations.upkeep.tidying import tidy
from subsched_dagster.runtime import leftovers
from subsched_dagster.workspace.repository import task_ref
from tests.rig.site import CONSENT, WRITE_A_FILE, git, until
from tests.upkeep.test_upkeep import deliver

MEGABYTE = 1 << 20
ASK = """echo '{"result": "needs_human", "summary": "Which?"}'"""
ASK_ONCE = f'if [ "$CALL" = 1 ]; then echo x > first.txt; {ASK}; else git log --oneline > log.txt; fi'


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def add_history(site):
    """Give the history 2 MB that its last commit lacks."""
    (site.root / "old.bin").write_bytes(os.urandom(2 * MEGABYTE))
    for step in (("add", "old.bin"), ("commit", "-qm", "Old"), ("rm", "-q", "old.bin"), ("commit", "-qm", "New")):
        git(site.root, *step)


def has(clone, commit):
    return subprocess.run(["git", "-C", clone, "cat-file", "-e", commit], capture_output=True).returncode == 0


def test_the_history_is_stored_once_and_a_copy_stands_alone(site):
    add_history(site)
    site.configure(verification={"commands": ["git cat-file -e HEAD~2:old.bin"]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert size(site.project.folder) < 2.5 * MEGABYTE
    git(site.project.workspace("a").path, "fsck", "--full")
    copy = Path(site.cli("checkout", "a").out.strip())
    shutil.rmtree(site.project.folder)
    git(copy, "fsck", "--full")


def test_a_workspace_has_neither_another_tasks_work_nor_the_checkouts_own_commits(hub, github):
    deliver(hub)
    hub.commit({"private.txt": "Not pushed\n"})
    hub.allow_tasks("a")
    github.add_issue("Another")
    hub.allow()
    hub.drain()
    hub.allow_tasks("a")
    assert hub.drain() == {"1": "READY_FOR_REVIEW", "3": "READY_FOR_REVIEW", "a": "COMPLETE"}
    hub.cli("maintenance", "--apply")
    workspace = hub.project.workspace("3").path
    assert has(workspace, github.tip("main"))
    assert not has(workspace, hub.project.task("1").commits.head)
    assert not has(workspace, git(hub.root, "rev-parse", "HEAD"))


def test_work_goes_on_after_a_compaction_and_a_move_of_the_home(site, monkeypatch):
    site.agent(ASK_ONCE)
    site.allow_tasks("a", {"id": "b", "command": "echo b > b"}, {"id": "c", "command": "echo c > c"})
    assert site.drain()["a"] == "NEEDS_HUMAN"
    repository = site.project.repository
    unnamed = repository.git("commit-tree", f"{task_ref('a', 'checkpoint')}^{{tree}}", stdin="No ref names this\n")
    site.cli("maintenance", "--apply")
    assert has(repository.path, unnamed)
    assert repository.git("count-objects").startswith("0 objects")

    site.home = Home(site.home.path.rename(site.folder / "moved: home"))
    monkeypatch.setenv("SUBSCHED_HOME", str(site.home.path))
    site.cli("resolve", "a", "--note", "Go on")
    assert site.drain()["a"] == "COMPLETE"
    assert site.delivered("first.txt") == "x"
    assert "Change" in site.delivered("log.txt")


def test_a_repository_and_a_workspace_from_before_sharing_go_on(site):
    add_history(site)
    site.agent(ASK_ONCE)
    site.allow_tasks("a")
    site.drain()
    project = site.project
    for git_dir in (project.repository.path, project.workspace("a").path / ".git"):
        git(git_dir, "repack", "-adq")
        (git_dir / "objects/info/alternates").unlink()
    shutil.rmtree(project.repository.shared.path)
    site.cli("resolve", "a", "--note", "Go on")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("first.txt") == "x"
    assert size(project.repository.path) < MEGABYTE


def test_verify_works_in_a_shallow_checkout_and_after_it_is_deepened(site):
    for number in range(3):
        site.commit({"n.txt": str(number)})
    site.configure(verification={"commands": ["git log --stat", "git fsck"]})
    git(site.folder, "clone", "-q", "--depth=2", site.root.as_uri(), "shallow")
    shutil.copy(site.root / "subsched.yaml", site.folder / "shallow")
    site.root = site.folder / "shallow"
    site.cli("verify", "--allow-native", "--base", "HEAD~1")
    git(site.root, "fetch", "-q", "--unshallow")
    site.cli("verify", "--allow-native", "--base", "HEAD~3")
    assert "`git fsck` exited with 0" in next(site.home.path.glob("verify/*/verify.log")).read_text()


@pytest.mark.parametrize(
    "grow", ["head -c 3000000 /dev/urandom > big; sleep 600", 'head -c 3000000 /dev/urandom > "$XDG_CACHE_HOME.big"']
)
def test_a_task_that_outgrows_its_size_is_held_and_others_go_on(site, grow):
    site.configure(execution={"max_workspace_size": "2m"})
    site.agent(f'{WRITE_A_FILE}; if [ "$SUBSCHED_TASK$CALL" = a1 ]; then {grow}; fi')
    site.allow_tasks("a", "b")
    assert site.drain() == {"a": "NEEDS_HUMAN", "b": "COMPLETE"}
    assert "execution.max_workspace_size (2m)" in site.reason("a")
    site.configure(execution={"max_workspace_size": "1g"})
    site.cli("resolve", "a", "--note", "Go on")
    assert site.drain()["a"] == "COMPLETE"


def test_tidying_takes_only_merged_workspaces_and_looks_at_the_others_once(hub, github):
    pulls = deliver(hub, 3)
    paths = [hub.project.workspace(key).path for key in "123"]
    copy = Path(hub.cli("checkout", 1).out.strip())
    (paths[1] / "more.txt").write_text("x")
    for pull in pulls[:2]:
        github.merge(pull)
    hub.poll()
    tidy(hub.project)
    assert [path.exists() for path in paths] == [False, True, True]
    assert copy.exists()
    assert leftovers.due_tasks(hub.project) == []


def test_a_workspace_that_an_outage_has_kept_is_soon_looked_at_again(hub, github, monkeypatch):
    github.merge(*deliver(hub))
    hub.poll()
    hub.configure(isolation={"backend": "container", **dict.fromkeys(("image", "proxy_image"), "sha256:" + "0" * 64)})
    monkeypatch.setattr(leftovers, "AFTER_AN_OUTAGE_SECONDS", 0)
    tidy(hub.project)  # there is no engine
    assert [task.key for task in leftovers.due_tasks(hub.project)] == ["1"]


@pytest.mark.usefixtures("daemon")
def test_the_daemon_removes_a_delivered_workspace_unasked(hub, github):
    (pull,) = deliver(hub)
    github.merge(pull)
    github.add_issue("Keeps the daemon busy")
    hub.agent("exec sleep 600")
    hub.start("run", *CONSENT)
    until(lambda: not hub.project.workspace("1").path.exists())


def test_a_container_reads_the_shared_history_and_cannot_write_it(contained):
    add_history(contained)
    contained.contained_agent(
        """objects=$(cat .git/objects/info/alternates)
        git cat-file -s HEAD~1:old.bin > size.txt
        ls "$objects/../../.." > seen.txt
        touch "$objects/new" 2> refusal.txt; git add . && git commit -qm Look"""
    )
    contained.configure(verification={"commands": ["git fsck"]}, isolation={"run_worker": "host"})
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "COMPLETE"}
    assert contained.delivered("size.txt") == str(2 * MEGABYTE)
    assert contained.delivered("seen.txt") == "shared"
    assert "Read-only file system" in contained.delivered("refusal.txt")


def test_tidying_that_is_stopped_leaves_no_sandbox(engine, hub, github):
    (pull,) = deliver(hub)
    github.merge(pull)
    hub.poll()
    hub.use_containers(engine)
    tidier = leftovers.Tidier(hub.home, hub.project.store, os.environ)
    tidier.tend()
    until(engine.leftovers)
    tidier.close()
    assert engine.leftovers() == []
    assert not hub.project.workspace("1").path.exists()
