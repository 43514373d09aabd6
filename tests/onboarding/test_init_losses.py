"""What CI does reaches the gate, or `init` says that it does not."""

import pytest

from tests.onboarding.drafts import CI, draft, workflow

GO, RUST, PYTHON = (
    {"go.mod": "module a"},
    {"Cargo.toml": "", "src/lib.rs": ""},
    {"requirements.txt": "", "test_a.py": ""},
)


@pytest.mark.parametrize(
    ("files", "typed", "ends", "left_out"),
    [
        (GO, "go test -v -tags sqlite -race ./pkg/...", ["-count=1 -tags sqlite -race ./pkg/..."], ""),
        (GO, "gotestsum --format dots -- -short ./...", ["-count=1 -short ./..."], ""),
        (GO, "go test $(go list ./... | grep -v e2e)", ["-count=1 ./..."], "the arguments of"),
        (RUST, "cargo test --verbose --workspace -F db", ["--workspace -F db'", "--doc --workspace -F db"], ""),
        (RUST, "cargo test --lib -- --skip slow", ["--lib'"], "`--skip slow` of"),
    ],
)
def test_the_arguments_of_go_and_cargo_are_kept_or_named(fresh, files, typed, ends, left_out):
    found = draft(fresh, {CI: workflow(typed), **files})
    assert all(command.endswith(end) for command, end in zip(found.gate, ends, strict=True)), found.gate
    assert (f"Left out {left_out}" in found.said) == bool(left_out)


@pytest.mark.parametrize(
    "steps",
    [
        ["PYTHONPATH=$PWD/src pytest"],
        ["export PYTHONPATH=${PWD}/src:$PYTHONPATH\npytest"],
        ['echo "PYTHONPATH=$PYTHONPATH:$(pwd)/src" >> $GITHUB_ENV', "pytest"],
        ['echo "PYTHONPATH=$GITHUB_WORKSPACE/src" >> $GITHUB_ENV', "pytest"],
    ],
)
def test_a_variable_that_names_the_checkout_is_kept(fresh, steps):
    assert draft(fresh, {CI: workflow(*steps), **PYTHON}).settings.verification.env == {"PYTHONPATH": "/workspace/src"}


def test_each_check_that_the_gate_lacks_is_named(fresh):
    ci = workflow({"uses": "pre-commit/action@v3"}, "pytest unit", "python schema.py", "git diff --exit-code")
    ci["jobs"]["integration"] = {"services": {"db": {"image": "postgres:17"}}, "steps": [{"run": "pytest slow"}]}
    ci["jobs"]["newest"] = {"steps": [{"run": "pytest unit"}]}
    hooks = {"repos": [{"rev": "v0.6.9", "hooks": [{"id": "ruff", "exclude": "^test_"}, {"id": "check-yaml"}]}]}
    found = draft(fresh, {CI: ci, ".pre-commit-config.yaml": hooks, **PYTHON})
    named = [line.split("`")[1] for line in found.said.splitlines() if line.startswith("Left out")]
    assert named == ["python schema.py", "git diff --exit-code", "ruff", "pytest slow"]
    assert "its service postgres:17" in found.said


def test_pipenv_installs_its_lock_file_on_its_python(fresh):
    files = {"Pipfile": '[requires]\npython_version = "3.10"', "Pipfile.lock": {"develop": {"pytest": {}}}}
    found = draft(fresh, {**files, "test_a.py": ""})
    assert (found.setup, found.gate, found.missing) == (["pipenv sync --dev"], ["pipenv run pytest"], "")
    assert "image python:3.10-bookworm" in found.said


@pytest.mark.parametrize(("wanted", "is_named"), [("~3.10", True), ("^3.10", False)])
def test_folders_that_want_different_pythons_are_named(fresh, wanted, is_named):
    files = {f"{folder}/{name}": "" for folder in "ab" for name in ("pyproject.toml", "test_it.py")}
    files |= {"a/.python-version": "3.12", "b/pyproject.toml": f'[tool.poetry.dependencies]\npython = "{wanted}"'}
    assert ("b asks for another python than 3.12" in draft(fresh, files).missing) == is_named


def test_tox_keeps_its_framework_on_a_python_that_it_does_not_list(fresh):
    tox = "[tox]\nenvlist = py{39,310}-django42\n[testenv]\ndeps =\n  django42: Django==4.2\ncommands = pytest"
    assert "Django==4.2" in draft(fresh, {CI: workflow("tox"), "tox.ini": tox, "setup.py": ""}).setup[0]


def test_tests_with_no_manifest_beside_them_are_found(fresh):
    assert draft(fresh, {"requirements/test.txt": "", "tests/test_a.py": ""}).missing == ""


@pytest.mark.parametrize(("method", "options"), [("md5", "--auth-host=md5"), ("trust", None)])
def test_postgres_asks_localhost_for_a_password_as_it_asks_cis_tests(fresh, method, options):
    services = {"db": {"image": "postgres:17", "env": {"POSTGRES_HOST_AUTH_METHOD": method}}}
    found = draft(fresh, {CI: workflow("pytest", services=services), **PYTHON})
    assert found.services["db"].env.get("POSTGRES_INITDB_ARGS") == options
