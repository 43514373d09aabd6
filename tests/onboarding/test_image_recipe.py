"""The versions and tools of the sandbox's image, and the hosts that its tools need."""

import json
import os
import shutil

import pytest

from subsched_dagster.operations.onboarding.drafting.image import recipe
from subsched_dagster.operations.onboarding.reading.files import Files
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from tests.onboarding.drafts import CI, draft, workflow


def recipe_for(root, files, commands=""):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return recipe(Files(root), detect_stack(root), commands)


def python(wanted):
    return {"pyproject.toml": f'[project]\nrequires-python = "{wanted}"'}


def poetry(wanted):
    return {"pyproject.toml": f'[tool.poetry.dependencies]\npython = "{wanted}"'}


@pytest.mark.parametrize(
    ("files", "image"),
    [
        ({".python-version": "3.12.4\r\n"}, "python:3.12.4-bookworm"),
        ({".python-version": "3.10.4"}, "python:3.10.4"),  # older than that Debian
        ({".tool-versions": "nodejs 20.1.0\npython 3.11.9"}, "python:3.11.9-bookworm"),
        (python(">=3.9"), "python:3.12-bookworm"),
        (python(">=3.13"), "python:3.13-bookworm"),
        (python(">=3.10,<3.12"), "python:3.11-bookworm"),
        (python("==3.11.9"), "python:3.11.9-bookworm"),
        (poetry("^3.13"), "python:3.13-bookworm"),
        (poetry("~3.10"), "python:3.10-bookworm"),
        (poetry("==3.11.9"), "python:3.11.9-bookworm"),
        (poetry("3.11.*"), "python:3.11-bookworm"),
        (poetry("~2.7 || >=3.8 <3.11"), "python:3.10-bookworm"),
        ({"pyproject.toml": 'project = "x"'}, "python:3.12-bookworm"),
        ({"package.json": {}, ".nvmrc": "lts/iron"}, "node:20-bookworm"),
        ({"package.json": {"engines": {"node": ">= 24.1"}}}, "node:24-bookworm"),
        ({"package.json": {"engines": {"node": "^18.18.0 || 20.x"}}}, "node:20-bookworm"),
    ],
)
def test_the_image_has_a_version_that_the_project_accepts(tmp_path, files, image):
    assert recipe_for(tmp_path, files).base == image


@pytest.mark.parametrize(
    ("files", "tool"),
    [
        ({"package.json": {"packageManager": "pnpm@9.1.0+sha512.ab"}}, " pnpm@9.1.0"),
        ({"package.json": {}, "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, " pnpm@8"),
        ({"package.json": {}, "yarn.lock": "# v1"}, " yarn@1"),
        ({"package.json": {"packageManager": "yarn@4.4.1"}, "yarn.lock": ""}, " @yarnpkg/cli-dist@4.4.1"),
        ({"package.json": {"packageManager": "pnpm@9; touch x"}}, " pnpm@9"),
        (
            {"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.79"\ncomponents = ["miri", "a;b"]'},
            "rustup toolchain install 1.79 --profile default --no-self-update --component miri",
        ),
    ],
)
def test_the_image_gets_the_projects_own_version_of_a_tool(tmp_path, files, tool):
    assert recipe_for(tmp_path, files).tools.endswith(tool)


def test_python_and_node_share_one_image_with_cis_system_packages(tmp_path):
    steps = workflow("sudo apt-get install -y libpq-dev '$(x)'", "pytest", "npm test")
    found = recipe_for(tmp_path, {CI: steps, "package.json": {"scripts": {"test": "mocha"}}})
    assert (found.base, *found.others) == ("python:3.12-bookworm", "node:22-bookworm")
    assert "for name in libpq-dev;" in found.tools


def test_a_tool_that_only_the_settings_name_is_installed(tmp_path):
    assert "golangci-lint@latest" in recipe_for(tmp_path, {"go.mod": ""}, "golangci-lint run").tools


def test_a_later_yarn_is_told_of_the_proxy(fresh):
    [install] = draft(fresh, {"package.json": {"packageManager": "yarn@4.4.1"}, "yarn.lock": ""}).setup
    assert 'YARN_HTTPS_PROXY="$HTTPS_PROXY"' in install
    assert "yarn install --immutable" in install


@pytest.mark.parametrize(
    ("files", "tool"),
    [({"Cargo.toml": ""}, "cargo"), ({"go.mod": ""}, "go"), ({"package.json": {}, "pnpm-lock.yaml": ""}, "pnpm")],
)
def test_init_says_whose_hosts_it_could_not_ask_for(fresh, monkeypatch, tmp_path, files, tool):
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert f"will add the hosts that {tool} downloads from" in draft(fresh, files).said
