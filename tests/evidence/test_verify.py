"""The `verify` command's own behaviour: which commits it takes, what it prints, and what it leaves."""

import pytest

from tests.evidence.conftest import NEW_CODE, NEW_TEST, commit_change, verify
from tests.rig.libraries import PYTHON_BUG
from tests.rig.site import Site, git


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_it_judges_since_the_merge_base_and_leaves_the_checkout_and_the_projects_as_they_are(library):
    fork = git(library.root, "rev-parse", "HEAD")
    commit_change(library, ("README.md", "More.\n"))
    git(library.root, "switch", "-q", "main")
    library.commit({"tests/test_later.py": "def test_later(): ...\n"})
    git(library.root, "switch", "-q", "change")
    (library.root / "signer.py").write_text("not committed")
    before = snapshot(library.root)
    for flags in ((), ("--base", "main", "--head", "change")):
        found = verify(library, *flags)
        assert (found["verdict"], found["base"]["commit"]) == ("unproven", fork)
    assert "not committed are left out" in library.cli("verify", "--allow-native").err
    assert snapshot(library.root) == before
    assert "No projects" in library.cli("projects").out


def test_its_text_ends_with_the_failing_tests(library):
    commit_change(library, PYTHON_BUG)
    out = library.cli("verify", "--allow-native", code=1).out
    assert "failed: the gate fails\nBefore: 7 passed. After: 4 passed, 3 failed.\n" in out
    assert "\n  tests/test_verify.py::test_forged_signature\n" in out


def test_a_shallow_clone_with_a_space_in_its_path_will_do(library, tmp_path):
    library.commit({"README.md": "More.\n"})
    commit_change(library, NEW_CODE, NEW_TEST)
    other = Site(tmp_path, name="other")
    git(tmp_path, "clone", "-q", "--depth=2", f"file://{library.root}", "a clone")
    other.root = tmp_path / "a clone"
    other.configure(verification=library.settings["verification"])
    assert verify(other, "--base", "HEAD^")["verdict"] == "proven"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "needs --allow-native"),
        (("--allow-native", "--base", "nope"), "'nope' is not a commit"),
        (("--allow-native", "--head=--all"), "'--all' is not a commit"),
    ],
)
def test_bad_input_is_refused(site, flags, said):
    assert said in site.cli("verify", *flags, code=2).err


def test_a_base_that_cannot_be_set_up_gives_no_verdict(library):
    library.configure(verification={"setup": "test -e ready"})
    commit_change(library, ("ready", ""))
    assert "the base cannot be set up" in library.cli("verify", "--allow-native", code=1).err


def test_the_evidence_is_gathered_in_containers(contained):
    report = '<testsuite><testcase name="a"/>$(cat tests/cases)</testsuite>'
    contained.commit(
        {
            "test.sh": f'echo "{report}" | tr -d "\\\\" > junit.xml'.replace('"a"', "'a'"),
            "tests/cases": "<testcase name='b'/>",
        }
    )
    contained.configure(verification={"commands": ["sh test.sh"], "reports": ["junit.xml"]})
    commit_change(contained, ("tests/cases", "<testcase name='b'/>", ""))
    found = verify(contained)
    assert (found["verdict"], found["base"]["passed"], found["head"]["passed"]) == ("weakened", 2, 1)
