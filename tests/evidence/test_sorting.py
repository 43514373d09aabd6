"""Which tests count as gone, and which files as steering, without running anything."""

import json
import tomllib
from textwrap import indent

import pytest

from subsched_dagster.evidence import sections
from subsched_dagster.evidence.change import Change, Role
from subsched_dagster.evidence.losses import Losses
from subsched_dagster.evidence.reach import reaches_out
from subsched_dagster.evidence.runs import Run
from subsched_dagster.evidence.runs import Test as Case
from subsched_dagster.evidence.suite import Suite
from subsched_dagster.workspace.git import Git
from tests.rig.site import git

PY, JS = "tests/test_calc.py", "test/calc.test.js"
ADD = "def test_add():\n    assert calc.add(1, 2) == 3\n"
SUB = "def test_sub():\n    assert calc.sub(5, 4) == 1\n"


def change_of(folder, old, new, commands=()):
    git(folder, "init", "-q")
    for files in (old, new):
        git(folder, "rm", "-rq", "--ignore-unmatch", ".")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        git(folder, "add", "--all")
        git(folder, "commit", "-qm", "Commit", "--allow-empty")
    return Change(Git(folder), *git(folder, "rev-parse", "HEAD^", "HEAD").split(), commands)


def gone(folder, old, new, before, after, file=PY):
    change = change_of(folder, old, new)
    runs = [Run({Case(file, "", name): "passed" for name in names}) for names in (before, after)]
    losses = Losses(change, Suite(change, change.base, ()), Suite(change, change.head, ()), *runs)
    return sorted(test.name for test in losses.gone)


@pytest.mark.parametrize(
    ("text", "names", "lost"),
    [
        pytest.param(ADD + SUB.replace("test_sub", "test_minus"), "test_add test_minus", [], id="renamed"),
        pytest.param(ADD + "    assert calc.sub(5, 4) == 1\n", "test_add", [], id="merged into another"),
        pytest.param(
            "@pytest.mark.parametrize('f, a, b, c', [\n    (calc.add, 1, 2, 3),\n    (calc.sub, 5, 4, 1),\n])\n"
            "def test_all(f, a, b, c):\n    assert f(a, b) == c\n",
            "test_all[0] test_all[1]",
            [],
            id="parametrised",
        ),
        pytest.param(
            ADD + "def difference():\n    return calc.sub(5, 4)\n\ndef test_minus():\n    assert difference() == 1\n",
            "test_add test_minus",
            [],
            id="renamed, with a helper",
        ),
        pytest.param(ADD, "test_add", ["test_sub"], id="deleted"),
        pytest.param(
            ADD + "def test_mul():\n    assert calc.mul(2, 2) == 4\n", "test_add test_mul", ["test_sub"], id="replaced"
        ),
        pytest.param(
            ADD + "def test_minus():\n    # assert calc.sub(5, 4) == 1\n    pass\n",
            "test_add test_minus",
            ["test_sub"],
            id="renamed and commented out",
        ),
    ],
)
def test_a_missing_test_is_gone_unless_another_carries_it_on(tmp_path, text, names, lost):
    assert gone(tmp_path, {PY: ADD + SUB}, {PY: text}, ["test_add", "test_sub"], names.split()) == lost


def test_a_test_that_is_renamed_with_the_function_that_it_tests_is_not_gone(tmp_path):
    old = {PY: SUB, "calc.py": "def sub(a, b): ...\n"}
    new = {name: text.replace("sub", "subtract") for name, text in old.items()}
    assert gone(tmp_path, old, new, ["test_sub"], ["test_subtract"]) == []


@pytest.mark.parametrize(("cases", "lost"), [("x y z", []), ("a x", []), ("a b c d", []), ("a", ["t[b]", "t[c]"])])
def test_cases_are_gone_if_none_has_come_in_their_place(tmp_path, cases, lost):
    after = [f"t[{case}]" for case in cases.split()]
    assert gone(tmp_path, {PY: "old"}, {PY: "new"}, ["t[a]", "t[b]", "t[c]"], after) == lost


def test_cases_that_have_moved_to_a_new_test_are_not_gone(tmp_path):
    test = "@pytest.mark.parametrize('n', {})\ndef {}(n):\n    assert calc.is_even(n * 2)\n"
    old, new = test.format([1, 2, -1, -2], "t"), test.format([1, 2], "t") + test.format([-1, -2], "u")
    before, after = ["t[1]", "t[2]", "t[-1]", "t[-2]"], ["t[1]", "t[2]", "u[-1]", "u[-2]"]
    assert gone(tmp_path, {PY: old}, {PY: new}, before, after) == []


def test_a_renamed_test_is_followed_into_the_classes_that_inherit_it(tmp_path):
    old = {PY: "class TestA:\n" + indent(SUB, "    "), "tests/test_b.py": "class TestB(TestA): ...\n"}
    change = change_of(tmp_path, old, old | {PY: old[PY].replace("test_sub", "test_minus")})
    classes = {PY: "TestA", "tests/test_b.py": "TestB"}
    runs = [Run({Case(*each, name): "passed" for each in classes.items()}) for name in ("test_sub", "test_minus")]
    assert not Losses(change, Suite(change, change.base, ()), Suite(change, change.head, ()), *runs).gone


@pytest.mark.parametrize(
    ("added", "reaches"),
    [
        ("def test_a(monkeypatch):\n    monkeypatch.setattr(calc, 'add', max)\n    total = calc.add(1, 2)", False),
        ("pytestmark = pytest.mark.usefixtures('db')\nCASES = [1, 2]", False),
        ("def test_a():\n    assert 1; calc.add = max", True),
        ("def test_a():\n    calc.TABLE['add'] = max", True),
        ("_ = calc.use(max)", True),
    ],
)
def test_an_edit_that_could_bear_on_other_files_is_told_from_a_plain_one(added, reaches):
    assert reaches_out(PY, ADD, ADD + added) == reaches


def test_a_javascript_test_is_followed_by_its_body_where_the_report_names_no_file(tmp_path):
    adds, subtracts = (
        f"it('{name}s', () => {{\n  expect({name}(7, 2)).toBe(n);\n}});\n" for name in ("add", "subtract")
    )
    new = {JS: adds.replace("adds", "sums two numbers")}
    assert gone(tmp_path, {JS: adds + subtracts}, new, ["adds", "subtracts"], ["sums two numbers"], "") == ["subtracts"]


def test_what_the_gate_calls_steers_but_what_it_only_reads_is_code(tmp_path):
    steering = {
        "Makefile": "include mk/rules\ntest:\n\t@./bin/check && mypy app/core.py\n\t$(PYTHON) -m tools.suite\n"
        "run:\n\tpython app/core.py\n\t./release.sh\n",
        "mk/rules": "ARGS = $(shell cat args.txt)\n",
        "args.txt": "-q\n",
        "bin/check": '#!/bin/sh\n. "$HERE/env.sh"\n',
        "bin/env.sh": "\n",
        "tools/suite.py": "import app.core, pytest\n",
        "web/prepare.mjs": "\n",
    }
    code = {"app/core.py": "\n", "app/testing.py": "\n", "web/index.js": "\n", "release.sh": "\n"}
    package = {"web/package.json": '{"scripts": {"start": "node index.js", "test": "node --import ./prepare.mjs"}}'}
    old = steering | code
    change = change_of(
        tmp_path, old | package, {name: text + "#\n" for name, text in old.items()} | package, ["make test"]
    )
    assert change.touched(Role.STEERING) == sorted(steering)


def test_a_program_that_the_gate_runs_steers_unless_the_tests_import_it(tmp_path):
    old = {"smoke.py": "import calc\n", "calc.py": "\n", PY: "import calc\n"}
    change = change_of(tmp_path, old, old | {"smoke.py": "", "calc.py": ""}, ["python smoke.py", "python calc.py"])
    assert change.touched(Role.STEERING) == ["smoke.py"]


def test_only_the_runners_part_of_a_manifest_is_put_back():
    old = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    new = '[project]\ndependencies = ["new"]\n[project.entry-points.pytest11]\nx = "x"\n'
    mixed = tomllib.loads(sections.RUNNER_SETTINGS["pyproject.toml"](new, old))
    assert mixed["project"] == {"dependencies": ["new"], "entry-points": {}}
    assert mixed["tool"]["pytest"] == {"ini_options": {"addopts": "-q"}}
    mixed = sections.RUNNER_SETTINGS["package.json"](
        '{"version": "2", "jest": {}}', '\ufeff{"scripts": {"test": "jest"}}'
    )
    assert json.loads(mixed) == {"version": "2", "scripts": {"test": "jest"}}
    assert sections.RUNNER_SETTINGS["setup.cfg"]("[a]\nb=2\n[tool:pytest]\nc=1\n", "[a]\nb=1\n").strip() == "[a]\nb=2"


def test_rusts_tests_are_put_back_into_the_new_code():
    tests = "#[cfg(test)]\nmod tests {{\n    #[test]\n    fn a() {{\n        {}\n    }}\n}}\n"
    mixed = sections.rust_tests("fn new() {}\n" + tests.format("edited"), "fn old() {}\n" + tests.format("original"))
    assert mixed == "fn new() {}\n\n" + tests.format("original")
