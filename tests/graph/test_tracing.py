import shutil

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.graph import strace
from subsched_dagster.operations.plans.tracing import trace_commands
from tests.rig.needs import missing

FILES = {"a": "a\n", "old": "", "d/b": "b\n", "e/f": "", "lib.py": ""}
# In the order they run: command, reads, writes.
CASES = {
    "copy": ("cat a made-by-setup | sort > 'é> x'", {"a", "made-by-setup"}, {"é> x"}),
    "later": ("cd d && sed -i s/b/c/ b && cat ../é* > c && cat c", {"d/b", "é> x"}, {"d/b", "d/c"}),
    "temporary": ("echo > t; cat t; rm t old; ls -R; mkdir .venv; echo > .venv/x; cat .git/HEAD", set(), {"old"}),
    "folder": ("mv e g", {"e/f"}, {"e/f", "g/f"}),
    "compiles": ("python3 -c 'import lib'", {"lib.py"}, set()),
    "compiled": ("python3 -c 'import lib'", {"lib.py"}, set()),
    "background": ('sleep 600 & echo > "$SUBSCHED_TASK"', set(), {"background"}),
    "fails": ("echo > partial; cat absent", set(), {"partial"}),
}


@pytest.fixture
def hosted(site):
    if not shutil.which("strace"):
        missing("strace is not installed")
    return site


def trace(site, commands, say=None):
    project = site.project
    commit = project.repository.fetch(str(site.root), "refs/heads/main", "refs/base")
    try:
        return trace_commands(project, commit, commands, say or site.log.append)
    finally:
        assert not (project.folder / "trace").exists()


def check_cases(site):
    site.commit(FILES)
    site.configure(verification={"setup": ["touch made-by-setup"]})
    traced = trace(site, {key: case[0] for key, case in CASES.items()})
    sure = {key: ({path for path in reads if reads[path] == 1}, set(writes)) for key, (reads, writes) in traced.items()}
    assert sure == {key: case[1:] for key, case in CASES.items()}
    assert traced["fails"][0] == {"absent": 0.5}
    assert [line.partition(";")[0] for line in site.log if "still counts" in line] == ["fails: exited with 1"]
    assert not (site.root / "partial").exists()


def test_tracing_on_the_host(hosted):
    check_cases(hosted)


def test_tracing_in_the_hardened_container(contained):
    check_cases(contained)


def test_a_command_that_times_out_still_counts(hosted):
    hosted.configure(execution={"agent_timeout_seconds": 2})
    assert trace(hosted, {"slow": "echo > a; sleep 600"}) == {"slow": ({}, {"a": 1})}
    assert "slow: timed out" in hosted.log[-1]


def test_a_trace_that_grows_too_large_is_ended(hosted, monkeypatch):
    monkeypatch.setattr(strace, "MAX_BYTES", 100_000)
    assert trace(hosted, {"busy": "while :; do echo > a; done"}) == {"busy": ({}, {"a": 1})}
    assert "too many calls" in hosted.log[-1]


def test_without_strace_it_says_how_to_get_it(site, tmp_path, monkeypatch):
    (programs := tmp_path / "programs").mkdir()
    for name in ("sh", "git", "cat"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    with pytest.raises(SubschedError, match="apt-get install strace"):
        trace(site, {"a": "true"})


def test_a_child_that_is_printed_before_its_fork_has_its_parents_directory():
    lines = """/w
        1 chdir("d") = 0
        1 vfork( <unfinished ...>
        2 execve("./run", [...], 0x1 /* 1 var */) = 0
        2 rename("t", "out" <unfinished ...>
        1 <... vfork resumed>) = 2
        2 <... rename resumed>) = 0
        2 open("../../etc/x", O_RDONLY) = -1 ENOENT (No such file or directory)
        2 open("\\777\\9, O_RDONLY) = 3
        nonsense"""
    parsed = strace.Trace()
    for line in lines.splitlines():
        parsed.feed(line.strip())
    assert parsed.access({"d/run"}, {"d/run", "d/out"}) == ({"d/run": 1}, {"d/out": 1})
