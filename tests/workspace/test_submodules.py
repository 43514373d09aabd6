"""Submodules are fetched from the base's addresses, and nothing that an agent does to one passes unseen."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from subsched_dagster.home import Home
from subsched_dagster.workspace.sources import Login, Source
from tests.rig.gitea.front import Front
from tests.rig.site import WRITE_A_FILE, git
from tests.workspace.repositories import BRANCH, COMMIT, TRACKED, commit, publish, with_token

pytestmark = pytest.mark.usefixtures("_git_lfs")
SEE = "cat vendor/lib/lib.txt vendor/lib/inner/inner.bin"
FORGE = Source("https://forge.invalid/git/acme/app.git", Login("https://forge.invalid/git", "Authorization: secret"))


@pytest.fixture
def lib(site):
    """The site has `vendor/lib`, one commit behind its branch, which has `inner`, which has a Git LFS file."""
    inner = commit(site.folder / "inner", {".gitattributes": TRACKED, "inner.bin": "inner\n"})
    lib = site.folder / "lib"
    first = commit(lib, {"lib.txt": "one\n"}, {"inner": ("../inner", inner)})
    commit(lib, {"lib.txt": "two\n"})
    commit(site.root, submodules={"vendor/lib": (lib, first)})
    site.configure(verification={"commands": [SEE]})
    return lib


@pytest.mark.parametrize(
    ("written", "address", "has_token"),
    [
        ("../lib.git", "https://forge.invalid/git/acme/lib.git", True),
        ("../../other/lib", "https://forge.invalid/git/other/lib", True),
        ("git@forge.invalid:acme/lib.git", "https://forge.invalid/git/acme/lib.git", True),
        ("ssh://git@Forge.invalid:2222/acme/lib", "https://forge.invalid/git/acme/lib", True),
        ("https://me@forge.invalid:443/git/acme/lib/", "https://forge.invalid/git/acme/lib", True),
        ("git@other.invalid:acme/lib.git", "https://other.invalid/acme/lib.git", False),
        ("git://other.invalid/lib", "https://other.invalid/lib", False),
        ("http://forge.invalid/git/acme/lib", "http://forge.invalid/git/acme/lib", False),
        ("https://forge.invalid:8443/acme/lib", "https://forge.invalid:8443/acme/lib", False),
        ("https://forge.invalid@other.invalid/lib", "https://other.invalid/lib", False),
        ("https://forge.invalid.other.invalid/lib", "https://forge.invalid.other.invalid/lib", False),
        *((written, None, False) for written in ("/srv/lib", "file:///srv/lib", "lib", "ext::lib", "--help", "")),
    ],
)
def test_a_forges_addresses_become_http_and_only_its_own_get_the_token(written, address, has_token):
    assert FORGE.resolve(written) == address
    if address:
        assert ("secret" in str(list(FORGE.configs(address)))) == has_token


def test_agent_gate_copy_and_verify_see_nested_submodules_from_local_paths(site, lib, monkeypatch):
    site.configure(verification={"setup": ["git submodule update --init --recursive"]})
    site.agent(f"{SEE} > seen.txt; git status --porcelain > $OUT/status; git add -A; git commit -qm Seen")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("seen.txt") == "one\ninner"
    assert (site.scratch / "status").read_text() == "?? seen.txt\n"
    assert git(site.root, "diff", "--name-only", "main", "subsched/integration") == "seen.txt"
    site.cli("verify", "--allow-native", "--base", "main", "--head", "subsched/integration")
    site.cli("checkout", "a")
    copy = Path(site.cli("checkout", "a").out.strip())

    site.home = Home(site.home.path.rename(site.folder / "moved"))
    monkeypatch.setenv("SUBSCHED_HOME", str(site.home.path))
    assert (copy / "vendor/lib/inner/inner.bin").read_text() == "inner\n"
    git(copy / "vendor/lib/inner", "fsck")
    (copy / "vendor/lib/mine.pyc").write_text("x")
    site.cli("maintenance", "--apply")
    assert not site.project.workspace("a").path.exists()
    assert copy.exists()


def test_the_checkouts_own_copy_serves_where_the_address_cannot(site, lib):
    git(site.root, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    lib.rename(site.folder / "gone")
    shutil.rmtree(site.root / "vendor")  # a run worker has only the checkout's `.git`
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}


@pytest.mark.parametrize(
    "move",
    [
        "git -C vendor/lib checkout -q origin/main",
        'git update-index --cacheinfo "160000,$(git -C vendor/lib rev-parse origin/main),vendor/lib"',
    ],
)
def test_a_moved_pointer_is_gated_and_waits_for_approval(site, lib, move):
    site.agent(f'if [ "$CALL" = 1 ]; then {move}; else cp vendor/lib/lib.txt second; fi')
    site.configure(verification={"commands": ["sh -c 'grep one vendor/lib/lib.txt || grep two second'"]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "submodule pointer vendor/lib" in site.reason("a")
    site.cli("approve", "a")
    assert site.drain() == {"a": "COMPLETE"}
    assert git(site.root, "rev-parse", "subsched/integration:vendor/lib") == git(lib, "rev-parse", "HEAD")


@pytest.mark.parametrize(
    "edit",
    [
        "echo mine > vendor/lib/lib.txt",
        "echo mine > vendor/lib/inner/new.txt",
        f"cd vendor/lib; echo mine > lib.txt; {COMMIT} -am Mine",
    ],
)
def test_work_inside_a_submodule_fails_the_attempt_and_is_kept(site, lib, edit):
    site.agent(f'{WRITE_A_FILE}; if [ "$CALL" = 1 ]; then {edit}; fi')
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "the submodule vendor/lib" in site.reason("a")
    assert "the submodule vendor/lib" in site.prompt("a", 2)
    assert any(path.read_text() == "mine\n" for path in site.project.workspace("a").path.glob("vendor/**/*.txt"))


def test_a_build_may_change_a_submodule_that_gitmodules_ignores(site, lib):
    site.commit({".gitmodules": "\ufeff" + (site.root / ".gitmodules").read_text() + "\tignore = dirty\r\n"})
    site.agent(f"{WRITE_A_FILE}; echo built > vendor/lib/lib.txt")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}


def test_a_pointer_to_a_commit_that_the_source_lacks_fails_the_gate(site, lib):
    site.allow_tasks({"id": "a", "command": f"git update-index --cacheinfo 160000,{'1' * 40},vendor/lib"})
    site.drain()
    assert "has no commit 111111111111" in site.reason("a")


def test_an_agents_address_is_not_read_before_it_is_approved(site, lib):
    commit(site.folder / "private", {"private.txt": "x"})
    site.agent(f"git -c protocol.file.allow=always submodule add -q {site.folder}/private extra")
    site.configure(verification={"commands": ["test ! -e extra/private.txt"]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "submodule pointer extra; it changes .gitmodules" in site.reason("a")


def test_a_forges_repository_cannot_name_a_local_path(hub, github):
    commit(hub.root, submodules={"lib": (hub.folder / "lib", commit(hub.folder / "lib", {"lib.txt": "x"}))})
    git(hub.root, "push", "-q", "--no-verify", "origin", "main")
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    assert "the submodule lib has an address that subsched does not use" in hub.reason(1)
    assert hub.calls(1) == []
    assert "the submodule lib" in hub.cli("doctor", code=1).out


def test_private_submodules_get_the_token_and_another_host_does_not(on_gitea, gitea):
    site = on_gitea
    inner = commit(site.folder / "inner", {".gitattributes": TRACKED, "inner.bin": "inner\n"})
    lib = commit(site.folder / "lib", {"lib.txt": "one\n"}, {"inner": ("git@127.0.0.1:acme/inner.git", inner)})
    public = commit(site.folder / "public", {".gitattributes": TRACKED, "public.bin": "public\n"})
    for name in ("inner", "lib", "public"):
        publish(gitea, site.folder / name, private=name != "public")
    with closing(Front(gitea.server)) as other:
        addresses = {"vendor/lib": ("../lib.git", lib), "public": (f"{other.url}/acme/public", public)}
        commit(site.root, submodules=addresses)
        with_token(gitea, site.root, "push", "app", "main")
        site.agent(f"{SEE} public/public.bin > seen.txt")
        gitea.add_issue("A task")
        site.allow()
        assert site.drain() == {"1": "READY_FOR_REVIEW"}, site.reason(1)
        assert gitea.read(BRANCH, "seen.txt") == "one\ninner\npublic\n"
        assert any("/info/lfs/" in request.path for request in other.requests)
        assert not any("authorization" in request.headers for request in other.requests)


def test_a_container_sees_submodules_and_large_files_and_adds_one(contained, lib):
    commit(contained.root, {".gitattributes": TRACKED, "old.bin": "old\n"})
    contained.configure(isolation={"run_worker": "host"})
    contained.configure(verification={"commands": [SEE, "grep -x old new.bin", "git diff --exit-code HEAD"]})
    contained.contained_agent(
        f"{SEE} > seen.bin; git -C vendor/lib log && git add . && git commit -qm Seen && cp old.bin new.bin"
    )
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "COMPLETE"}, contained.reason("a")
    assert contained.delivered("seen.bin").startswith("version ")
    git(contained.root, "merge", "-q", "subsched/integration")
    assert (contained.root / "seen.bin").read_text() == "one\ninner\n"
