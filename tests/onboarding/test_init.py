import json

import pytest
from pip._internal.models.index import PyPI

from subsched_dagster.operations.onboarding import reporters
from tests.rig.site import git

PIP = ("pytest",)
SCRIPTS = '\ufeff{"scripts": {"test": "a", "lint": "b"}}'


@pytest.fixture
def empty(site, monkeypatch):
    (site.root / "subsched.yaml").unlink()
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    return site


@pytest.mark.parametrize(
    ("files", "commands", "setup"),
    [
        ({}, PIP, "pip install --user pytest"),
        ({"uv.lock": "", "src/a.py": ""}, ("uv run --no-sync pytest",), "uv sync"),
        ({"poetry.lock": ""}, ("poetry run pytest",), "poetry install"),
        ({"pyproject.toml": "[project.optional-dependencies]\ndev = []\ngpu = []"}, PIP, "-e '.[dev]'"),
        ({"Pipfile": '[packages]\na = "*"\nb = ">=2"'}, PIP, " a 'b>=2' "),
        ({"requirements.txt": "", "requirements-dev.txt": ""}, PIP, "-r requirements.txt -r requirements-dev.txt"),
        ({"package.json": '{"scripts": null}'}, ("npm test",), "npm install"),
        ({"go.mod": ""}, (reporters.for_go(),), "go mod download"),
        ({"Cargo.toml": ""}, (reporters.for_cargo(),), "cargo fetch"),
        ({"package.json": SCRIPTS, "package-lock.json": "{}"}, ("npm test", "npm run lint"), "npm ci"),
        ({"package.json": SCRIPTS, "pnpm-lock.yaml": "a: b"}, ("pnpm test", "pnpm run lint"), "pnpm install"),
        ({"package.json": '{"scripts": {"test": "a"}}', "yarn.lock": ""}, ("yarn test",), "yarn install"),
    ],
)
def test_the_stack_gives_the_gate_and_its_setup(empty, files, commands, setup):
    if files:
        empty.commit(files)
    assert empty.cli("init").out.splitlines()[-1] == "Next: subsched isolation setup"
    verification = empty.project.settings.verification
    assert verification.commands == commands
    assert setup in verification.setup[0]
    assert f"`{commands[0]}`" in (empty.root / "AGENTS.md").read_text()
    assert "AGENTS.md" in (empty.root / "CLAUDE.md").read_text()


def test_a_chain_gets_through_in_one_night_and_init_says_what_to_commit(empty):
    assert "git add AGENTS.md CLAUDE.md &&" in empty.cli("init").out
    assert empty.project.settings.execution.ci_monitoring
    assert empty.project.settings.dependencies.start == "stacked"


def test_the_hosts_are_pips_own_or_the_mirrors_without_its_password(empty, monkeypatch):
    empty.cli("init")
    assert empty.project.settings.isolation.allow_hosts == (PyPI.netloc, PyPI.file_storage_domain)
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:hunter2@mirror.test/simple")
    empty.cli("init", "--force")
    assert empty.project.settings.isolation.allow_hosts == ("mirror.test",)
    assert "--index-url https://mirror.test/simple" in empty.project.settings.verification.setup[0]


def test_a_lock_files_download_hosts_are_allowed_and_its_other_links_are_not(empty):
    package = {"resolved": "https://files.test/a.tgz", "funding": {"url": "https://donate.test/a"}}
    empty.commit({"package.json": "{}", "package-lock.json": json.dumps({"packages": {"a": package}}, indent=2)})
    empty.cli("init")
    assert {"files.test", "donate.test"} & set(empty.project.settings.isolation.allow_hosts) == {"files.test"}


@pytest.mark.parametrize(
    ("origin", "repo", "api"),
    [
        ("git@github.com:acme/my.app.git", "acme/my.app", "https://api.github.com"),
        ("https://token@github.com/acme/app/", "acme/app", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/app.git", "acme/app", "https://api.github.com"),
        ("github-work:acme/app", "acme/app", "https://api.github.com"),
        ("git@github.corp.test:acme/app.git", "acme/app", "https://github.corp.test/api/v3"),
        ("git@github.company.test:acme/app", "acme/app", "https://github.company.test/api/v3"),
        ("git@codeberg.org:j.doe/app.git", "j.doe/app", "https://codeberg.org/api/v1"),
        ("ssh://git@gitea.corp.test:2222/acme/app.git", "acme/app", "https://gitea.corp.test/api/v1"),
        ("http://me:word@forgejo.test:3000/git/acme/app", "acme/app", "http://forgejo.test:3000/git/api/v1"),
        ("/srv/git/acme/app.git", None, "https://api.github.com"),
    ],
)
def test_the_repository_is_read_from_origin(empty, origin, repo, api):
    git(empty.root, "remote", "add", "origin", origin)
    empty.cli("init")
    assert (empty.project.settings.forge.repo, empty.project.settings.forge.api_url) == (repo, api)


def test_a_server_that_is_no_gitea_names_no_repository(empty, github):
    git(empty.root, "remote", "add", "origin", github.clone_url)
    assert "not found" in empty.cli("init").out
    assert [request.path for request in github.requests] == ["/api/v1/version"]


def test_nothing_is_overwritten_without_force(empty):
    (empty.root / "AGENTS.md").write_text("mine")
    assert "Would write subsched.yaml" in empty.cli("init", "--dry-run").out
    assert not (empty.root / "subsched.yaml").exists()
    assert "Kept your AGENTS.md" in empty.cli("init", "--repo", "a/b", "--close-issue", "--no-claude-md").out
    assert "--force" in empty.cli("init", "--repo", "c/d", code=2).err
    github = empty.project.settings.forge
    assert (github.repo, github.completion.close_issue) == ("a/b", True)
    assert ((empty.root / "AGENTS.md").read_text(), (empty.root / "CLAUDE.md").exists()) == ("mine", False)
    empty.cli("init", "--repo", "c/d", "--force")
    assert empty.project.settings.forge.repo == "c/d"


@pytest.mark.parametrize(("args", "message"), [(["--repo", "x"], "owner/name"), (["/no/such"], "not a directory")])
def test_bad_arguments_exit_2(empty, args, message):
    assert message in empty.cli("init", *args, code=2).err


def test_a_broken_project_file_is_named(empty):
    empty.commit({"package.json": "{,"})
    assert "package.json: Expecting property name" in empty.cli("init", code=2).err
