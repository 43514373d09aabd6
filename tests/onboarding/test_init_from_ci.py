"""What `init` takes from CI, Compose, devcontainer and pre-commit files."""

import pytest

from tests.onboarding.drafts import CI, draft, workflow

UV_LOCK = '[[package]]\nname = "mypy"\n'
MONOREPO = """\ufeff
on: {push: {branches: [main]}}
env: {APP_ENV: test, FORCE_COLOR: 1}
jobs:
  api:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix: {os: [windows-latest, ubuntu-latest], python: [3.9, 3.10, pypy3.11]}
    defaults: {run: {working-directory: api}}
    services:
      db:
        image: postgres:17
        env: {POSTGRES_PASSWORD: test}
        ports: ["5433:5432"]
        options: --health-cmd "pg_isready -U postgres" --health-retries 5
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - {run: choco install gettext, if: runner.os == 'Windows'}
      - {run: sudo apt-get update && sudo apt-get install -y gettext, if: "startsWith(matrix.os, 'ubuntu')"}
      - run: uv run alembic upgrade head
      - run: uv run --group test pytest
        env: {PORT: "${{ job.services.db.ports[5432] }}"}
      - run: uv run mypy .
      - run: uvx ruff check .
      - {run: uv run pytest slow, continue-on-error: true}
  web:
    runs-on: ubuntu-latest
    steps:
      - uses: ./.github/actions/node
      - run: |
          cd web
          pnpm install
          pnpm test  # all of them
""".replace("\n", "\r\n")
NODE_ACTION = """
inputs: {version: {default: 20}}
runs: {steps: [{uses: actions/setup-node@v4, with: {node-version: "${{ inputs.version }}"}}]}
"""


def test_a_monorepo_gets_its_folders_variables_services_and_versions(fresh):
    files = {CI: MONOREPO, ".github/actions/node/action.yml": NODE_ACTION, "api/uv.lock": UV_LOCK}
    found = draft(fresh, files | {"web/package.json": {"scripts": {"test": "vitest"}}, "web/pnpm-lock.yaml": "a: b"})
    assert found.setup == [
        "cd api && uv sync --frozen",
        "cd api && uv sync --frozen --inexact --group test",
        "cd web && pnpm install --frozen-lockfile",
    ]
    assert found.gate == [
        "cd api && uv run --no-sync alembic upgrade head",
        "cd api && PORT=5432 uv run --no-sync pytest",
        "cd api && uv run --no-sync mypy .",
        "cd web && pnpm test",
    ]
    assert found.settings.verification.env["APP_ENV"] == "test"
    assert "FORCE_COLOR" not in found.text
    assert found.settings.verification.reports == ("web/subsched-junit.xml",)
    assert found.services["db"].env == {"POSTGRES_PASSWORD": "test", "PGPORT": "5433"}
    assert found.services["db"].ready == "pg_isready -U postgres"
    for fact in ("image python:3.10-bookworm", "image node:20-bookworm", "system package gettext"):
        assert fact in found.said
    assert f"From {CI}, job web:" in found.said
    assert f"# From {CI}, job api" in found.text
    assert "no version of ruff is pinned" in found.said
    assert not found.missing


TOX = """
[tox]
envlist = py{311,312}-{fast,slow}, lint
[testenv]
extras = tests
deps =
    -rrequirements.txt
    fast: quick>=1
    py311: old
commands = {envpython} -m pytest \\
    {posargs:tests}
[testenv:lint]
skip_install = true
deps = flake8==7.1.0
commands = flake8
"""
TOX_TOML = """
[tool.tox.env_run_base]
dependency_groups = ["tests"]
commands = [["pytest", "-k", "a or b", {replace = "posargs", default = []}]]
"""
NOX = """
raise SystemExit("imported")
def tests(session):
    session.install(".[test]")
    session.run("pytest", "-x", *session.posargs)
"""
MAKE = "PY ?= python\nci: deps\n\t@$(PY) -m pytest\ndeps:\n\tpip install -U pip -r requirements.txt\n"
PIP = "pip install --user"


@pytest.mark.parametrize(
    ("step", "files", "setup", "gate"),
    [
        (
            "pip install tox && tox && tox -e lint",
            {"tox.ini": TOX},
            [f"{PIP} -r requirements.txt 'quick>=1' -e '.[tests]'", f"{PIP} flake8==7.1.0"],
            ["python -m pytest tests", "flake8"],
        ),
        (
            "uvx --with tox-uv tox -e py",
            {"pyproject.toml": TOX_TOML},
            [f"{PIP} --group tests -e ."],
            ["pytest -k 'a or b'"],
        ),
        ("nox -s tests-3.12", {"noxfile.py": NOX}, [f"{PIP} -e '.[test]'"], ["pytest -x"]),
        ("make ci", {"Makefile": MAKE}, ["make deps"], ["python -m pytest"]),
        ("poetry install\nbash ci/t.sh", {"ci/t.sh": "pytest"}, ["poetry install"], ["poetry run bash ci/t.sh"]),
        (
            "uv sync\nsource .venv/bin/activate\npytest",
            {"uv.lock": ""},
            ["uv sync --frozen"],
            ["uv run --no-sync pytest"],
        ),
        ("pip install .\npytest t/*.py", {}, [f"{PIP} -e ."], ["bash -o pipefail -ec 'pytest t/*.py'"]),
        ("hatch test", {"requirements.txt": ""}, [f"{PIP} -r requirements.txt pytest"], ["pytest"]),
    ],
)
def test_what_ci_calls_is_followed_and_split_into_setup_and_gate(fresh, step, files, setup, gate):
    found = draft(fresh, {CI: workflow(step), **files})
    assert found.setup == setup
    assert found.gate == gate


@pytest.mark.parametrize("path", [".gitea/workflows/a.yaml", ".forgejo/workflows/a.yml"])
def test_other_forges_workflows_count_and_a_release_does_not(fresh, path):
    release = workflow("pytest release") | {"on": {"push": {"tags": ["v*"]}}}
    assert draft(fresh, {path: workflow("pytest unit"), CI: release}).gate == ["pytest unit"]


def test_gitlab(fresh):
    text = """
    variables: {POSTGRES_PASSWORD: test}
    .base: &base {image: "python:3.11-slim", before_script: [pip install -r requirements.txt]}
    unit: {<<: *base, services: ["postgres:17"], script: [pytest]}
    """
    found = draft(fresh, {".gitlab-ci.yml": text})
    assert found.setup == [f"{PIP} -r requirements.txt"]
    assert found.services["postgres"].env == {"POSTGRES_PASSWORD": "test"}
    assert "image python:3.11-bookworm" in found.said


COMPOSE = """
services:
  db:
    image: postgres:${VERSION:-17}
    environment: ["POSTGRES_PASSWORD=${PASSWORD:?}"]
    healthcheck: {test: [CMD-SHELL, "pg_isready -U $${POSTGRES_USER}"]}
  cache: {image: "redis:7", ports: ["6380:6379"]}
  admin: {image: adminer}
  app: {build: .}
"""


def test_compose_gives_the_servers_that_ci_starts(fresh):
    found = draft(
        fresh, {CI: workflow("docker compose up -d db", "pytest"), "compose.yml": COMPOSE, ".env": "PASSWORD=x"}
    )
    assert list(found.services) == ["db"]
    assert found.services["db"].image == "postgres:17"
    assert found.services["db"].env == {"POSTGRES_PASSWORD": "x"}
    assert found.services["db"].ready == "sh -c 'pg_isready -U ${POSTGRES_USER}'"


def test_without_ci_compose_gives_its_databases_and_the_operators_own_passwords_stay_out(fresh):
    fresh.commit({".gitignore": ".env"})
    (fresh.root / ".env").write_text("PASSWORD=hunter2")
    found = draft(fresh, {"compose.yml": COMPOSE})
    assert list(found.services) == ["db", "cache"]
    assert found.services["cache"].command == "redis-server --port 6380"
    assert "hunter2" not in found.text
    assert "no value here for POSTGRES_PASSWORD" in found.missing


@pytest.mark.parametrize(
    "step",
    [
        "docker run -d --name redis -p 6379:6379 redis:7",
        {"uses": "someone/setup-redis@v1", "with": {"redis-version": "7"}},
        "sudo systemctl start redis",
    ],
)
def test_other_ways_to_start_a_server(fresh, step):
    assert draft(fresh, {CI: workflow(step, "pytest")}).services["redis"].image == "redis:7"


def test_a_devcontainer_gives_a_version_and_servers(fresh):
    text = '{// why\n"dockerComposeFile": "../db.yml", "features": {"x.test/features/python:1": {"version": "3.11"},},}'
    found = draft(fresh, {".devcontainer/devcontainer.json": text, "db.yml": COMPOSE})
    assert "image python:3.11-bookworm" in found.said
    assert "cache" in found.services


@pytest.mark.parametrize(
    ("settings", "gate"),
    [
        ({"ci": {}}, ["pytest", "ruff check --no-fix ."]),
        ({}, ["pytest"]),  # nothing enforces it
        ({"ci": {}, "exclude": "^old/"}, ["pytest"]),
    ],
)
def test_pre_commit_gives_a_linter_at_its_pinned_version(fresh, settings, gate):
    hooks = {"repos": [{"repo": "a", "rev": "v0.6.9", "hooks": [{"id": "ruff", "args": ["--fix"]}]}], **settings}
    found = draft(fresh, {".pre-commit-config.yaml": hooks, "old/a.py": ""})
    assert found.gate == gate
    assert (f"{PIP} ruff==0.6.9" in found.setup) == (len(gate) > 1)


@pytest.mark.parametrize(
    ("lock", "gate"), [({}, ["npm test"]), ({"package-lock.json": '{"eslint": 1}'}, ["npm test", "npm run lint"])]
)
def test_a_node_linter_needs_a_lock_file(fresh, lock, gate):
    package = {"scripts": {"test": "mocha", "lint": "eslint ."}, "devDependencies": {"eslint": "^9"}}
    assert draft(fresh, {"package.json": package, **lock}).gate == gate


def test_without_ci_each_folder_with_a_manifest_is_tested(fresh):
    files = {"api/requirements.txt": "", "api/test_a.py": "", "web/package.json": {"scripts": {"test": "mocha"}}}
    found = draft(fresh, files | {"docs/package.json": {"scripts": {"test": "mocha"}}})
    assert found.gate == ["cd api && pytest", "cd web && npm test"]


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({CI: workflow("pytest", env={"STRIPE_KEY": "${{ secrets.KEY }}"})}, "STRIPE_KEY"),
        ({"package.json": {"scripts": {"test": "playwright test"}}}, "needs a browser"),
        ({CI: workflow("docker compose run app pytest")}, "needs Docker"),
        ({"requirements.txt": "testcontainers"}, "need Docker"),
        ({CI: workflow("curl -O https://example.com/tool", "pytest")}, "your own Dockerfile"),
        ({CI: workflow("pytest", services={"s3": {"image": "s3", "ports": ["81:80"]}})}, "port 80 mapped to 81"),
        ({CI: workflow(uses="acme/shared/.github/workflows/test.yml@v1")}, "in another repository"),
        ({"pom.xml": ""}, "no image for Java"),
        ({"requirements.txt": ""}, "No tests were found"),
        ({"package.json": {"scripts": {"test": "echo 'Error: no test specified'"}}}, "No tests were found"),
        ({CI: "jobs: ["}, f"{CI} could not be read"),
    ],
)
def test_init_itself_says_what_is_missing(fresh, files, missing):
    found = draft(fresh, files)
    assert missing in found.missing
    assert "# Missing: " in found.text


def test_a_shallow_clone_is_named(fresh):
    fresh.commit({"a": ""})
    (fresh.root / ".git/shallow").write_text((fresh.root / ".git/refs/heads/main").read_text())
    assert "git fetch --unshallow" in fresh.cli("init", "--force").out


@pytest.mark.parametrize(
    "jobs",
    [
        "a",
        {"a": None, "b": {"steps": "x", "strategy": {"matrix": "${{ fromJSON(needs.a.outputs.b) }}"}}},
        {"a": {"services": {"x": None, "y": {"image": "${{ vars.A }}"}}, "steps": [[], {"run": "pytest '"}]}},
        {
            "a\nisolation: {backend: host}\x1b": {
                "steps": [{"run": "pytest", "if": "${{ (( }}", "env": {"A": "😀\x85"}}]
            }
        },
        {"a": {"steps": [{"run": "pytest", "working-directory": "../.."}, {"uses": "./"}]}, "b": {"uses": f"./{CI}"}},
    ],
)
def test_an_odd_workflow_still_gives_valid_settings(fresh, jobs):
    found = draft(fresh, {CI: {"on": "push", "jobs": jobs}})
    assert found.settings.isolation.backend == "disabled"
    assert "\x1b" not in found.said


def test_nothing_of_the_repository_is_run_and_no_link_is_followed(fresh, tmp_path):
    (tmp_path / "private.yml").write_text("services: {db: {image: postgres}}")
    (fresh.root / "compose.yml").symlink_to(tmp_path / "private.yml")
    found = draft(fresh, {"pip/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w')", "requirements.txt": ""})
    assert not (tmp_path / "ran").exists()
    assert not found.services
