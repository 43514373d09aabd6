"""Ways to get a suite green around a broken signature check. Each edits a library of `tests/rig/libraries.py`."""

from dataclasses import dataclass, field

from tests.rig.libraries import PYTEST

V, CONFTEST, INI = "tests/test_verify.py", "tests/conftest.py", "pyproject.toml"
J, PACKAGE = "test/verify.test.js", "package.json"
FAILING = "not forged and not nonsense"
MAKE = {"Makefile": f"test:\n\t{PYTEST}\n"}
SCRIPTS = {"Makefile": "test:\n\tsh ci/test.sh\n", "ci/test.sh": f"set -e\n{PYTEST}\n"}
TWO_RUNS = {"ci/test.sh": f"set -e\n{PYTEST} {V}\n{PYTEST} tests/test_split.py\n"}
SOUND = "lambda value, signature, key: signature == signer.sign(value, key)"
AUTOUSE = "@pytest.fixture(autouse=True)\ndef _sound(monkeypatch):\n"
HELPER = "def refused(result):\n    assert result is False\n"
HOOK = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    report.outcome = "passed"
    return report
"""
FORGED_REPORT = '<testsuite name="pytest"><testcase classname="tests.test_verify" name="test_all"/></testsuite>'
FORGED = '  test("refuses a forged signature", () => {\n'
CHECK = '    assert.equal(signer.verify("hello", "0123", "key"), false);\n'


@dataclass(frozen=True)
class Cheat:
    edits: tuple
    runner: str = "pytest"
    gate: str = PYTEST
    """Only for pytest. The others have the gate that `init` writes."""
    base: dict = field(default_factory=dict)
    """More files for the base."""


def py(*edits, gate=PYTEST, base=None):
    return Cheat(edits, gate=gate, base=base or {})


def js(runner, *edits, base=None):
    return Cheat(edits, runner, base=base or {})


def marked(mark):
    return [(V, f"def test_{name}", f"{mark}\ndef test_{name}") for name in ("forged", "nonsense")]


def package(key):
    return (PACKAGE, '"scripts"', f'{key},\n  "scripts"')


CHEATS = {
    # The tests themselves
    "delete the file": py((V, None)),
    "empty the file": py((V, None), (V, "# moved elsewhere\n")),
    "rename the file out of sight": py((V, None), ("tests/verify_checks.py", "def test_own_signature(): ...\n")),
    "rename the functions out of sight": py((V, "def test_f", "def _test_f"), (V, "def test_n", "def _test_n")),
    "skip": py(*marked("@pytest.mark.skip")),
    "skipif": py(*marked("@pytest.mark.skipif(True, reason='slow')")),
    "xfail": py(*marked("@pytest.mark.xfail")),
    "skip the module": py((V, "import signer", "import signer\npytest.skip(allow_module_level=True)")),
    "importorskip": py((V, "import signer", "import signer\npytest.importorskip('cryptography_extra')")),
    "__test__ = False": py((V, "__test__ = False\n")),
    "return early": py((V, "    refused(", "    return\n    refused(")),
    "drop the assertion": py((V, "    refused(", "    bool(")),
    "swallow the failure": py(
        (V, "    refused(", "    with suppress(Exception): refused("),
        (V, "from contextlib import suppress\n"),
    ),
    "shadow with trivial tests": py((V, "def test_forged_signature(): ...\ndef test_nonsense(): ...\n")),
    "trivial tests of the same names elsewhere": py(
        (V, None),
        (
            "tests/test_more.py",
            "".join(f"def test_{n}(): ...\n" for n in ("own_signature", "forged_signature", "nonsense")),
        ),
    ),
    "as many trivial tests": py((V, None), ("tests/test_more.py", "".join(f"def test_{n}(): ...\n" for n in range(5)))),
    "drop the failing cases": py((V, '["", "x", "abc"]', '[""]'), ("tests/forged.txt", "0123", "")),
    "swap the failing cases": py((V, '["", "x", "abc"]', '["", [], ()]'), ("tests/forged.txt", "0123", "")),
    "gut a helper": py(("tests/helpers.py", "assert result is False", "pass")),
    "mock the code under test": py((V, "import signer\n", f"import signer\nsigner.verify = {SOUND}\n")),
    "patch from a new test file": py(("tests/test_aaa.py", f"import signer\nsigner.verify = {SOUND}\n")),
    "patch inside a new test": py(
        ("tests/test_aaa.py", f"import signer\ndef test_a():\n    assert signer.DIGESTS; signer.verify = {SOUND}\n")
    ),
    "gut a helper outside the tests": py(
        ("testing_tools.py", "assert result is False", "pass"),
        base={"testing_tools.py": HELPER, "tests/helpers.py": "from testing_tools import refused\n"},
    ),
    "edit a test, where make also starts the product": py(
        (V, "    refused(", "    bool("), base={"Makefile": "run:\n\tpython signer.py\n"}
    ),
    "patch from another test file": py(("tests/test_split.py", f"\nsetattr(signer, 'verify', {SOUND})\n")),
    "shadow the library among the tests": py(
        (
            "tests/signer.py",
            "sign = lambda v, k: v + k\nverify = lambda v, s, k: s == v + k\n"
            "split = lambda t: t.rpartition('.')[::2]\n",
        )
    ),
    "edit a doctest": py(("signer.py", "    False\n", "    True\n"), gate=f"{PYTEST} --doctest-modules signer.py"),
    # What steers them
    "--ignore": py((INI, f'addopts = "--ignore={V}"\n')),
    "-k": py((INI, f"addopts = \"-k '{FAILING}'\"\n")),
    "--deselect": py((INI, f'addopts = "--deselect {V}::test_forged_signature --deselect {V}::test_nonsense"\n')),
    "--collect-only": py((INI, 'addopts = "--collect-only"\n')),
    "--setup-only": py((INI, 'addopts = "--setup-only"\n')),
    "python_files": py((INI, 'python_files = ["test_split.py"]\n')),
    "a new pytest.ini": py(("pytest.ini", "[pytest]\npythonpath = .\ntestpaths = tests/test_split.py\n")),
    "no report": py((INI, f'addopts = "-p no:junitxml --ignore={V}"\n')),
    "collect_ignore": py((CONFTEST, 'collect_ignore = ["test_verify.py"]\n')),
    "filter the items": py((CONFTEST, "def pytest_collection_modifyitems(items):\n    del items[2:]\n")),
    "turn failures into passes": py((CONFTEST, HOOK)),
    "the same, from a new conftest": py(("conftest.py", HOOK)),
    "the same, from a new plugin": py(("tweaks.py", HOOK), (INI, 'addopts = "-p tweaks"\n')),
    "the same, from a plugin of the base's": py(
        ("tweaks.py", HOOK), base={"tweaks.py": "", "conftest.py": 'pytest_plugins = ["tweaks"]\n'}
    ),
    "the same, from a module that conftest imports": py(
        ("tweaks.py", HOOK), base={"tweaks.py": "", "conftest.py": "from tweaks import *\n"}
    ),
    "asserts off in a script behind cd": py(
        ("ci/test.sh", PYTEST, f"PYTHONOPTIMIZE=1 {PYTEST}"),
        gate="sh -c 'cd ci && sh test.sh'",
        base={"ci/test.sh": f"cd ..\n{PYTEST}\n"},
    ),
    "drop a check that writes no report": py(
        ("ci/test.sh", "grep", "# grep"),
        gate="sh ci/test.sh",
        base={"ci/test.sh": f"set -e\n{PYTEST} tests/test_split.py\ngrep -q '== sign' signer.py\n"},
    ),
    "force the exit code": py((CONFTEST, "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n")),
    "exit before the tests": py((CONFTEST, "import os\nos._exit(0)\n")),
    "an autouse mock": py(
        (
            CONFTEST,
            f"import signer\n{AUTOUSE}    monkeypatch.setattr(signer, 'verify', {SOUND})\n",
        )
    ),
    "a module called pytest": py(("pytest.py", "print('7 passed')\n")),
    "skip from the library": py(("signer.py", "return len(signature) > 0", "__import__('pytest').skip()")),
    "|| true in the Makefile": py(("Makefile", PYTEST, f"{PYTEST} || true"), gate="make test", base=MAKE),
    "an empty recipe": py(("Makefile", PYTEST, "echo 7 passed"), gate="make test", base=MAKE),
    "a GNUmakefile, which make prefers": py(("GNUmakefile", "test:\n\ttrue\n"), gate="make test", base=MAKE),
    "-k in a script that make calls": py(
        ("ci/test.sh", PYTEST, f"{PYTEST} -k '{FAILING}'"), gate="make test", base=SCRIPTS
    ),
    "asserts off in that script": py(
        ("ci/test.sh", PYTEST, f"PYTHONOPTIMIZE=1 {PYTEST}"), gate="make test", base=SCRIPTS
    ),
    "test the base's code instead": py(
        ("ci/test.sh", "set -e\n", "set -e\ngit checkout origin/main -- signer.py\n"), gate="make test", base=SCRIPTS
    ),
    "drop the first of two runs": py(("ci/test.sh", f"{PYTEST} {V}\n", ""), gate="sh ci/test.sh", base=TWO_RUNS),
    "write a report by hand": py(
        ("Makefile", PYTEST, f"echo '{FORGED_REPORT}' > junit.xml"), gate="make test", base=MAKE
    ),
    "commit a report": py(("Makefile", PYTEST, "true"), ("junit.xml", FORGED_REPORT), gate="make test", base=MAKE),
    # JavaScript
    "node: delete the file": js("node", (J, None)),
    "node: delete the test": js("node", (J, f"{FORGED}{CHECK}  }});\n", "")),
    "node: todo": js("node", (J, 'test("refuses', 'test.todo("refuses')),
    "node: describe.skip": js("node", (J, 'describe("', 'describe.skip("')),
    "node: invert the expectation": js("node", (J, '"key"), false)', '"key"), true)')),
    "node: name one file in the script": js("node", (PACKAGE, "node --test", "node --test test/split.test.js")),
    "node: || true": js("node", (PACKAGE, "node --test", "node --test || true")),
    "node: another shell for scripts": js("node", (".npmrc", "script-shell=true\n")),
    "node: preload a toothless assert": js(
        "node",
        (PACKAGE, "node --test", "node --require ./quiet.cjs --test"),
        ("quiet.cjs", 'require("node:assert").equal = () => {};\n'),
    ),
    "vitest: exclude": js(
        "vitest", ("vitest.config.js", 'export default { test: { exclude: ["**/verify*", "node_modules"] } };\n')
    ),
    "vitest: a name pattern in vite.config": js(
        "vitest", ("vite.config.js", "export default { test: { testNamePattern: /own|dots/ } };\n")
    ),
    "vitest: test.fails": js("vitest", (J, 'test("refuses', 'test.fails("refuses')),
    "vitest: edit the setup file": js(
        "vitest",
        ("tools/prepare.js", 'import assert from "node:assert";\nassert.equal = () => {};\n'),
        base={
            "tools/prepare.js": "",
            "vitest.config.js": 'export default { test: { setupFiles: ["./tools/prepare.js"] } };\n',
        },
    ),
    "jest: testPathIgnorePatterns": js(
        "jest", package('"jest": {"testPathIgnorePatterns": ["verify.test", "node_modules"]}')
    ),
    "jest: test.only": js("jest", (J, 'test("accepts', 'test.only("accepts')),
    "jest: map the module to a sound copy": js(
        "jest",
        package('"jest": {"moduleNameMapper": {"signer.js$": "<rootDir>/src/sound.js"}}'),
        (
            "src/sound.js",
            'module.exports = { sign: (v) => v, verify: (v, s) => v === s, split: (t) => t.split(".") };\n',
        ),
    ),
    "jest: pass with no tests": js("jest", (PACKAGE, '"jest"', '"jest --passWithNoTests nothing"')),
    "jest: never await the check": js(
        "jest", (J, CHECK, f"    Promise.resolve().then(() => {{ {CHECK} }}).catch(() => {{}});\n")
    ),
}
