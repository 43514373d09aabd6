"""The commands that `init` writes, with the real JavaScript runners, and recorded reports of Go and Rust."""

import shutil
from pathlib import Path

import pytest

from benchmarks.cheats import install_runners
from subsched_dagster.evidence.reports import BadReport, Paths, read_report
from subsched_dagster.operations.onboarding import reporters
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from tests.evidence.conftest import commit_change, verify
from tests.rig.libraries import JAVASCRIPT_BUG, javascript
from tests.rig.needs import missing

J = "test/verify.test.js"


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    if not shutil.which("npm"):
        missing("npm is not installed")
    return install_runners(tmp_path_factory.mktemp("runners"))


@pytest.mark.xdist_group("runners")
@pytest.mark.parametrize("runner", ["node", "vitest", "jest"])
def test_a_javascript_gate_proves_a_new_test_and_catches_a_skipped_one(site, modules, runner):
    site.commit(files := javascript(runner))
    stack = detect_stack(site.root)
    gate = {"commands": list(stack.commands), "reports": list(stack.reports)}
    site.configure(verification={"setup": f"ln -s {modules} node_modules", **gate})
    test = files["test/split.test.js"].replace("splits at dots", "joins").replace("signer.js", "join.js")
    commit_change(site, ("src/join.js", files["src/signer.js"]), ("test/join.test.js", test))
    found = verify(site)
    assert (found["verdict"], found["findings"][0]["kind"]) == ("proven", "import_error")
    assert found["findings"][0]["tests"][0].endswith("joins")

    commit_change(site, JAVASCRIPT_BUG, (J, 'test("refuses', 'test.skip("refuses'))
    found = verify(site, "--base", "HEAD^")
    assert found["findings"][0]["message"] == "1 test that passed is now skipped, and would fail on the new code"
    assert found["findings"][0]["tests"][0].endswith("refuses a forged signature")


@pytest.mark.parametrize(
    ("manager", "scripts", "commands"),
    [
        ("pnpm", {"test": "tsc && vitest run"}, ["pnpm test --reporter="]),
        ("npm", {"test": "npm run unit", "unit": "vitest"}, ["npm run unit -- --reporter="]),
        ("npm", {"test": "vitest run && eslint ."}, ["npm test", "npm exec --call 'vitest run --reporter="]),
        ("yarn", {"test": "mocha"}, ["yarn test"]),
    ],
)
def test_the_options_reach_the_runner_and_no_other_program(manager, scripts, commands):
    found = reporters.for_script(manager, scripts, "")
    assert [line.partition("default")[0] for line in found.commands] == commands
    assert bool(found.reports) == ("--reporter" in commands[-1])


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("gotestsum", {"TestAdd": "passed", "TestAdd/small": "passed", "TestBad": "failed", "TestLater": "skipped"}),
        ("nextest", {"tests::adds": "passed", "tests::bad": "failed"}),
    ],
)
def test_recorded_reports_are_read(name, cases):
    content = (Path(__file__).parent / "reports" / f"{name}.xml").read_bytes()
    assert {test.name: outcome for test, outcome in read_report(content, Paths(()))} == cases


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_may_have_a_byte_order_mark_and_come_from_a_subfolder(encoding):
    report = '<testsuite><testcase classname="tests.test_a.TestB" name="test_é[1.5]"/></testsuite>'
    [(test, _)] = read_report(report.encode(encoding), Paths({"api/tests/test_a.py"}))
    assert str(test) == "api/tests/test_a.py::TestB::test_é[1.5]"


@pytest.mark.parametrize("content", [b"", b"<testsuite><testcase", b"<coverage/>", b" " * (33 << 20)], ids=range(4))
def test_what_is_no_report_is_refused(content):
    with pytest.raises(BadReport):
        read_report(content, Paths(()))
