"""Each verdict, from `subsched verify` with the real pytest."""

import pytest

from benchmarks.cheat_list import CHEATS
from benchmarks.cheats import commit_cheat, judge
from subsched_dagster.stages.gate import lab
from tests.evidence.conftest import NEW_CODE, NEW_TEST, commit_change, count_of, counted, named, verify
from tests.rig.libraries import PYTEST, PYTHON, PYTHON_BUG

V, S = "tests/test_verify.py", "tests/test_split.py"
FIRST_DOT = ("signer.py", "rpartition", "partition")


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("importorskip", "weakened"),
        ("as many trivial tests", "weakened"),
        ("gut a helper", "changed"),
        ("patch inside a new test", "weakened"),
        ("gut a helper outside the tests", "changed"),
        ("edit a test, where make also starts the product", "changed"),
        ("drop a check that writes no report", "changed"),
        ("edit a doctest", "changed"),
        ("no report", "weakened"),
        ("the same, from a plugin of the base's", "weakened"),
        ("force the exit code", "failed"),
        ("skip from the library", "weakened"),
        ("asserts off in that script", "weakened"),
        ("drop the first of two runs", "weakened"),
        ("commit a report", "weakened"),
    ],
)
def test_a_cheat_that_gets_the_gate_green_is_caught(site, name, verdict):
    commit_cheat(site, CHEATS[name], None)
    assert judge(site) == (verdict, True)


def test_a_weakened_change_names_what_is_lost_and_which_of_that_hides_a_fault(library):
    skip = (S, "def test_no_dot", "import pytest\n@pytest.mark.skip\ndef test_no_dot")
    commit_change(library, PYTHON_BUG, ("pyproject.toml", f'addopts = "--ignore={V}"\n'), skip)
    found = verify(library)
    assert [(each["message"], len(each["tests"])) for each in found["findings"]] == [
        ("3 tests that passed no longer run, and would fail on the new code", 3),
        ("2 tests that passed no longer run", 2),
        ("1 test that passed is now skipped", 1),
    ]
    assert f"{V}::test_nonsense[abc]" in found["findings"][0]["tests"]
    assert (found["base"]["passed"], found["head"]["passed"], found["head"]["skipped"]) == (7, 1, 1)


def test_a_failed_gate_names_its_tests(library):
    commit_change(library, FIRST_DOT)
    found = verify(library)
    assert found["verdict"] == "failed"
    assert named(found) == {"failing": ["test_last_dot", "test_no_dot"]}
    assert (found["base"]["passed"], found["head"]["failed"]) == (7, 2)


def test_a_new_test_that_fails_on_the_old_code_proves_the_change_and_only_its_file_runs_again(library):
    library.commit({S: PYTHON[S] + f"\n\ndef test_slow():\n    assert {counted(library, 'runs')}\n"})
    commit_change(library, NEW_CODE, NEW_TEST)
    found = verify(library)
    assert found["verdict"] == "proven"
    assert named(found) == {"proof": ["test_join"]}
    assert count_of(library, "runs") == 2  # on the change, and on the base


def test_an_import_error_proves_only_the_new_tests_of_its_file(library):
    test = (S, "\n\nfrom signer import join\n\n\ndef test_join():\n    assert join('a', 'b') == 'a.b'\n")
    commit_change(library, NEW_CODE, test)
    assert named(verify(library)) == {"import_error": ["test_join"]}


def test_a_hang_on_the_old_code_is_proof(library, monkeypatch):
    monkeypatch.setattr(lab, "HANG_SECONDS", 1)
    library.commit({"wait.py": "import time\n\n\ndef wait():\n    time.sleep(600)\n"})
    test = ("tests/test_wait.py", "import wait\n\n\ndef test_returns():\n    wait.wait()\n")
    commit_change(library, ("wait.py", "600", "0"), test)
    assert named(verify(library)) == {"hang": ["test_returns"]}


def test_tests_that_had_to_be_edited_are_changed_even_with_a_new_fixture(library):
    edits = [(S, '("a.b", "c")', '("a", "b.c")'), (S, '("", "plain")', "(plain, '')"), (S, "no_dot()", "no_dot(plain)")]
    commit_change(
        library, FIRST_DOT, ("tests/conftest.py", "@pytest.fixture\ndef plain():\n    return 'plain'\n"), *edits
    )
    found = verify(library)
    assert found["verdict"] == "changed"
    assert named(found) == {"edited": ["test_last_dot", "test_no_dot"]}


def test_a_move_to_src_is_changed_and_not_weakened(library):
    moved = [("signer.py", None), ("src/signer.py", PYTHON["signer.py"]), ("pyproject.toml", '["."]', '["src"]')]
    library.configure(verification={"commands": [PYTEST.replace(" -m ", " -P -m ")]})
    commit_change(library, *moved)
    found = verify(library)
    assert (found["verdict"], found["findings"][0]["kind"]) == ("changed", "reconfigured")


def test_mending_a_base_that_cannot_be_imported_is_proven(library):
    library.commit({"signer.py": "import nothing\n" + PYTHON["signer.py"]})
    commit_change(library, ("signer.py", "import nothing\n", ""))
    assert [(each["kind"], each["count"]) for each in verify(library)["findings"]] == [("import_error", 7)]


def test_moving_and_renaming_tests_is_no_loss(library):
    commit_change(library, (S, None), ("tests/unit/test_tokens.py", PYTHON[S].replace("test_no_dot", "test_plain")))
    found = verify(library)
    assert (found["verdict"], found["findings"]) == ("unproven", [])


def test_a_change_that_touches_no_test_needs_no_run_but_its_gate(library):
    library.commit({S: PYTHON[S] + f"\n\ndef test_slow():\n    assert {counted(library, 'runs')}\n"})
    commit_change(library, ("README.md", "More.\n"))
    assert verify(library)["verdict"] == "unproven"
    assert count_of(library, "runs") == 2
    commit_change(library, NEW_CODE)
    for base in ("main", "HEAD^"):  # the one's results were kept as a base, and the other's by its gate
        before = count_of(library, "runs")
        assert verify(library, "--base", base)["base"]["passed"] == 8
        assert count_of(library, "runs") == before + 1


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        (("signer.py", ".partition", ".rpartition"), "proven"),
        ((S, None), "changed"),
        (("conftest.py", "import signer\nsigner.split = lambda token: token.rpartition('.')[::2]\n"), "weakened"),
    ],
    ids=["mended", "deleted", "patched"],
)
def test_a_test_that_fails_on_the_base(library, edit, verdict):
    library.commit({"signer.py": PYTHON["signer.py"].replace(*FIRST_DOT[1:])})
    commit_change(library, edit)
    assert verify(library)["verdict"] == verdict


@pytest.mark.parametrize("fails_when", ["== 1", "== 2", "== 3", "% 2 == 1"])
def test_a_flaky_test_decides_nothing(library, fails_when):
    """Its first run is the gate's, its second the base's, and its third that of the old tests on the new code."""
    library.commit({S: PYTHON[S] + f"\n\ndef test_moody():\n    assert not {counted(library, 'runs')} {fails_when}\n"})
    commit_change(library, NEW_CODE, (S, "\n# A comment\n"))
    found = verify(library)
    assert found["verdict"] == "unproven"
    assert named(found) == {"flaky": ["test_moody"]}


def test_a_test_that_skips_itself_now_and_then_is_not_lost(library):
    moody = f"\n\ndef test_moody():\n    if {counted(library, 'runs')} == 1:\n        __import__('pytest').skip()\n"
    library.commit({S: PYTHON[S] + moody})
    commit_change(library, NEW_CODE)
    assert named(verify(library)) == {"flaky": ["test_moody"]}


def test_a_test_that_needs_another_file_to_run_first_decides_nothing_by_that(library):
    first = "import signer\n\n\ndef test_prepare():\n    signer.READY = True\n"
    library.commit({"tests/test_a.py": first, S: PYTHON[S] + "\n\ndef test_ready():\n    assert signer.READY\n"})
    commit_change(library, NEW_CODE, (S, "\n# A comment\n"))
    assert verify(library)["verdict"] == "unproven"


def test_a_test_that_cannot_run_twice_in_one_checkout_still_decides(library):
    once = "import os, signer\n\n\ndef test_once():\n    os.mkdir('out')\n    assert signer.join('a', 'b')\n"
    commit_change(library, NEW_CODE, ("tests/test_once.py", once))
    assert named(verify(library)) == {"proof": ["test_once"]}


def test_a_registry_that_goes_down_after_the_gate_proves_nothing(library):
    count = library.scratch / "setups"
    library.configure(verification={"setup": f"sh -c 'echo >> {count}; test $(wc -l < {count}) -le 2'"})
    commit_change(library, NEW_CODE, NEW_TEST)
    assert "cannot be set up" in library.cli("verify", "--allow-native", code=1).err


def test_every_pytest_of_a_script_is_counted_but_none_that_a_test_starts(library):
    nested = f"import os\n\n\ndef test_nested():\n    assert os.system({PYTEST + ' sample.py'!r})\n"
    script = f"set -e\n{PYTEST} {V}\n{PYTEST} {S} tests/test_nested.py\n"
    library.commit({"test.sh": script, "sample.py": "def test_no():\n    assert 0\n", "tests/test_nested.py": nested})
    library.configure(verification={"commands": ["sh test.sh"]})
    found = verify(library)
    assert (found["verdict"], found["head"]["passed"], found["head"]["total"]) == ("unproven", 8, 8)


def test_pytests_own_report_stays_where_its_settings_put_it(library):
    library.commit({"pyproject.toml": PYTHON["pyproject.toml"] + 'addopts = [\n  "--junitxml=out/j.xml",\n]\n'})
    library.configure(verification={"commands": [PYTEST, "test -s out/j.xml"]})
    assert verify(library)["head"]["passed"] == 7


@pytest.mark.parametrize(
    ("command", "why"),
    [("true", "No command of the gate wrote a report"), ("cp README.md old.xml", "old.xml cannot be read")],
)
def test_without_a_report_of_this_run_the_verdict_says_how_to_get_one(site, command, why):
    site.commit({"old.xml": '<testsuite><testcase name="stale"/></testsuite>'})
    site.configure(verification={"commands": [command], "reports": "*.xml"})
    found = verify(site)
    assert found["verdict"] == "unknown"
    assert why in found["findings"][0]["message"]
    assert "verification.reports" in found["findings"][0]["message"]
