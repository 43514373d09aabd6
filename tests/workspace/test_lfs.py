"""Git LFS files are real files to an agent and a gate, and pointers in the commits."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.rig.gitea.front import Front
from tests.rig.site import git
from tests.workspace.repositories import BRANCH, TRACKED, commit, with_token

pytestmark = pytest.mark.usefixtures("_git_lfs")
FILES = {".gitattributes": TRACKED, "old.bin": "old\n", "-same name.bin": "same\n"}
WORK = """git status --porcelain > "$OUT/status"; cat old.bin > committed.bin; echo c >> committed.bin
    git add .; git commit -qm One; echo changed >> old.bin; echo new > "it's new.bin"; : > empty.bin"""
MADE = {"committed.bin": "old\nc\n", "old.bin": "old\nchanged\n", "it's new.bin": "new\n", "empty.bin": ""}


@pytest.fixture
def queued(on_gitea, gitea):
    commit(on_gitea.root, FILES)
    with_token(gitea, on_gitea.root, "push", "app", "main")
    gitea.add_issue("A task")
    on_gitea.allow()
    return on_gitea


def test_a_manifests_files_reach_the_checkout_and_survive_a_second_attempt(site):
    commit(site.root, FILES)
    site.agent(f'if [ "$CALL" = 1 ]; then {WORK}; else cat ./*.bin > second; fi')
    site.configure(verification={"commands": ["sh -c '! grep changed old.bin || grep new second'"]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert (site.scratch / "status").read_text() == ""
    assert site.delivered("second") == "same\nold\nc\nnew\nold\nchanged"
    assert site.delivered("old.bin").startswith("version ")
    git(site.root, "merge", "-q", "subsched/integration")
    assert {name: (site.root / name).read_text() for name in MADE} == MADE
    assert git(site.root, "status", "--porcelain", "--untracked-files=no") == ""
    assert Path(site.cli("checkout", "a").out.strip(), "old.bin").read_text() == MADE["old.bin"]


@pytest.mark.parametrize("gitea", ["private"], indirect=True)
def test_an_issues_files_are_pushed_before_its_branch(queued, gitea):
    queued.agent(WORK)
    queued.configure(verification={"commands": ["grep changed old.bin"]})
    assert queued.drain() == {"1": "READY_FOR_REVIEW"}, queued.reason(1)
    paths = [request.path.rpartition("/")[2] for request in gitea.requests if request.method == "POST"]
    assert "batch" not in paths[len(paths) - paths[::-1].index("git-receive-pack") :]
    assert gitea.read(BRANCH, "it's new.bin").startswith("version ")
    with_token(gitea, queued.root, "fetch", "app", BRANCH)
    with_token(gitea, queued.root, "lfs fetch", "app", "FETCH_HEAD")
    git(queued.root, "merge", "-q", "FETCH_HEAD")
    assert {name: (queued.root / name).read_text() for name in MADE} == MADE


def test_a_credential_in_a_file_that_was_removed_again_is_not_uploaded(queued, gitea):
    queued.agent(f"echo {gitea.token} > a.bin; git add .; git commit -qm In; echo clean > a.bin")
    assert queued.drain() == {"1": "NEEDS_HUMAN"}
    assert "one of your credentials, in a.bin;" in queued.reason(1)
    assert not any(b'"upload"' in request.body for request in gitea.requests)


def test_an_agents_lfsconfig_needs_approval_and_gets_no_request(queued, gitea):
    with closing(Front(gitea.server)) as other:
        queued.agent(f"git config -f .lfsconfig lfs.url {other.url}/acme/app.git/info/lfs; echo new > new.bin")
        assert queued.drain() == {"1": "NEEDS_HUMAN"}
        assert "it changes .lfsconfig" in queued.reason(1)
        queued.cli("approve", 1)
        assert queued.drain() == {"1": "READY_FOR_REVIEW"}
        assert other.requests == []


@pytest.mark.parametrize(("status", "held"), [(403, True), (503, False)])
def test_a_failed_upload_pushes_no_branch(queued, gitea, status, held):
    queued.project.repository.contents.fetch(
        (host := queued.project.forge.host).source, base := host.fetch_base().commit, base
    )
    gitea.fail(status, times=None, match="objects/batch")
    queued.agent("echo new > new.bin")
    assert (queued.drain() == {"1": "NEEDS_HUMAN"}) == held, queued.reason(1)
    assert "cannot push its Git LFS files" in queued.reason(1)
    assert gitea.tip(BRANCH) is None


def test_content_that_is_nowhere_is_named_before_any_agent_runs(site):
    commit(site.root, FILES)
    shutil.rmtree(site.root / ".git/lfs/objects")
    site.allow_tasks("a")
    site.drain()
    assert "-same name.bin cannot be fetched" in site.reason("a")
    assert site.calls("a") == []


def test_a_missing_git_lfs_is_named_before_any_agent_runs(site, monkeypatch):
    commit(site.root, FILES)
    git(site.root, "lfs", "uninstall", "--local")
    (programs := site.folder / "bin").mkdir()
    for name in ("git", "sh", "env"):
        (programs / name).symlink_to(shutil.which(name))
    if Path(git(site.root, "--exec-path"), "git-lfs").exists():
        pytest.skip("this git has its own git-lfs")
    monkeypatch.setenv("PATH", os.fspath(programs))
    site.allow_tasks("a")
    site.drain()
    assert "git-lfs is not installed" in site.reason("a")
    assert site.calls("a") == []
