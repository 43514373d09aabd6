"""Worktrees and workspaces as they are really left."""

import subprocess

import pytest

from tests.rig.site import git
from tests.upkeep.original import old_task, old_worktree, write, write_state


@pytest.mark.parametrize("ignores", ["app/.git/info/exclude", "config/git/ignore"])
def test_what_only_the_operator_ignores_is_not_published(hub, github, ignores):
    github.add_issue("Task 1")
    write(hub.folder, {ignores: "local.env\nscratch/"})
    old_worktree(hub, 1, {"a": "1"}, uncommitted={"local.env": "PASSWORD=made-up", "scratch/dump.sql": "x", "b": "2"})
    write_state(hub, old_task(1, "VERIFYING"))
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert github.changed_files(2) == ["a", "b", "file-1.txt"]


def test_a_leftover_folder_deletes_nothing(hub, github):
    github.add_issue("Task 1")
    git(hub.root, "worktree", "remove", worktree := old_worktree(hub, 1, {"a": "1"}))
    write(worktree, {".ai/handoffs/1.md": "# Notes"})
    write_state(hub, old_task(1, "READY"))
    hub.allow()
    hub.drain()
    assert github.changed_files(2) == ["a", "file-1.txt"]


def test_a_worktree_in_the_middle_of_a_rebase_keeps_its_commits(site):
    worktree = old_worktree(site, 1, {"README.md": "mine\n"})
    write(worktree, {"second.py": "x"})
    git(worktree, "add", "second.py")
    git(worktree, "commit", "-m", "Second")
    site.commit({"README.md": "theirs\n"})
    rebase = ["git", "-c", "user.name=Operator", "-c", "user.email=operator@example.invalid", "rebase", "main"]
    assert b"CONFLICT" in subprocess.run(rebase, cwd=worktree, capture_output=True).stdout
    write_state(site, old_task(1, "NEEDS_REBASE"))
    assert site.project.task("1").changed == ("README.md", "second.py")


@pytest.mark.parametrize("putting_aside", [["stash"], ["switch -c side", "commit -m Side", "switch -"]])
def test_pruning_keeps_a_stash_and_another_branch(hub, github, putting_aside):
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    write(workspace := hub.project.workspace("1").path, {"idea.txt": "Later"})
    for command in ["add idea.txt", *putting_aside]:
        git(workspace, *command.split())
    github.merge(2)
    assert "stash, or commits on another branch" in hub.cli("reconcile", "--prune-worktrees").out
    assert workspace.exists()
