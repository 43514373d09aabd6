"""The tiers, on a small suite of their own in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FILES = {
    "pytest.ini": "[pytest]\ntestpaths = suite\n",
    "conftest.py": """
import pytest
pytest_plugins = ["tests.rig.tiers"]
@pytest.fixture
def site(): pass
@pytest.fixture
def engine(): pass
@pytest.fixture
def contained(engine, site): pass
""",
    "suite/test_some.py": """
def test_pure(tmp_path): pass
def test_site(site): pass
def test_declared(daemon, site): pass
def test_contained(contained): pass
""",
    "suite/daemon/test_other.py": """
import pytest
@pytest.mark.parametrize("case", [1])
def test_in_the_folder(site, case): pass
""",
}
DAEMON = ["test_in_the_folder[1]", "test_declared"]


def passed(folder, *options, **variables):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SUBSCHED_TEST_", "PYTEST_"))}
    env |= {"PYTHONPATH": str(Path(__file__).parents[1]), **variables}
    argv = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "xdist", "--strict-markers", "-rp"]
    done = subprocess.run([*argv, *options], cwd=folder, env=env, capture_output=True, text=True, check=True)
    return [line.partition("::")[2] for line in done.stdout.splitlines() if line.startswith("PASSED")]


@pytest.mark.parametrize(
    ("tier", "tests"),
    [("quick", ["test_pure"]), ("rig", ["test_site"]), ("daemon", DAEMON), ("engine", ["test_contained"])],
)
def test_a_test_is_in_the_tier_of_its_slowest_fixture(tmp_path, tier, tests):
    assert passed(tmp_path, "-m", tier) == tests


def test_a_plain_run_skips_only_the_daemons_tests(tmp_path):
    assert passed(tmp_path, "-n", "1") == ["test_contained", "test_site", "test_pure"]


def test_a_daemon_test_that_is_named_runs(tmp_path):
    assert passed(tmp_path, "suite/daemon") == DAEMON[:1]


def test_a_strict_run_runs_everything_with_the_slowest_first(tmp_path):
    assert passed(tmp_path, SUBSCHED_TEST_STRICT="1") == ["test_contained", *DAEMON, "test_site", "test_pure"]
