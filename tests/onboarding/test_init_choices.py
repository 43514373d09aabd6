"""What `init` chooses where a repository offers more than a gate can take."""

import time

import pytest

from tests.onboarding.drafts import CI, draft, workflow


def test_the_plainest_job_is_chosen_and_an_install_that_only_ci_can_do_is_replaced(fresh):
    jobs = {"property-tests": {"steps": [{"run": "pytest -m property"}]}}
    jobs |= workflow("pip install ${{ steps.a.outputs.wheel }}", "pytest")["jobs"]
    found = draft(fresh, {CI: {"on": "push", "jobs": jobs}, "requirements.txt": ""})
    assert found.setup == ["pip install --user -r requirements.txt pytest"]
    assert found.gate == ["pytest"]


def test_two_services_on_one_port_are_named(fresh):
    services = {"old": {"image": "redis:6"}, "new": {"image": "redis:7"}}
    assert "clashes with the service old" in draft(fresh, {CI: workflow("pytest", services=services)}).missing


@pytest.mark.parametrize(("more", "gate"), [({"test:unit": "mocha"}, "npm run test:unit"), ({}, "npm test")])
def test_an_unpinned_linter_in_the_test_script_is_avoided_or_named(fresh, more, gate):
    found = draft(fresh, {"package.json": {"scripts": {"test": "xo && mocha", **more}}, "test.js": ""})
    assert found.gate == [gate]
    assert ("Commit a lock file" in found.missing) == (not more)


@pytest.mark.parametrize(("start", "gate"), [("", "bash scripts/test"), ("#!/bin/sh\n", "scripts/test")])
def test_a_script_that_names_no_interpreter_is_run_by_bash_as_in_ci(fresh, start, gate):
    files = {CI: workflow("scripts/test"), "scripts/test": f"{start}pytest tests/{{a,b}}", "requirements.txt": ""}
    assert draft(fresh, files).gate == [gate]


def test_where_no_ci_says_how_to_log_in_to_postgres_its_clients_are_told(fresh):
    database = {"image": "postgres:17", "environment": {"POSTGRES_USER": "shop", "POSTGRES_PASSWORD": "x"}}
    files = {"compose.yml": {"services": {"db": database}}, "requirements.txt": "", "test_a.py": "", ".env.example": ""}
    found = draft(fresh, files)
    wanted = {"PGHOST": "localhost", "PGUSER": "shop", "PGDATABASE": "shop", "PGPASSWORD": "x"}
    assert found.settings.verification.env == wanted
    assert "The gate has no .env" in found.missing


@pytest.mark.parametrize(
    ("files", "compiles"),
    [
        ({"yarn.lock": 'nan@~2.22.0:\n  version "2.22.2"'}, True),
        ({"package-lock.json": {"packages": {"node_modules/node-addon-api": {}}}}, True),
        ({"binding.gyp": "{}"}, True),
        ({"package-lock.json": {"packages": {"node_modules/nanoid": {}, "node_modules/is-nan": {}}}}, False),
    ],
)
def test_an_addon_is_compiled_with_the_images_headers(fresh, files, compiles):
    found = draft(fresh, {"package.json": {"scripts": {"test": "mocha"}}, **files})
    assert found.setup[0].startswith("npm_config_nodedir=/usr/local ") == compiles


@pytest.mark.parametrize(("days", "more", "warns"), [(100, {}, True), (80, {}, False), (100, {"yarn.lock": ""}, False)])
def test_old_code_with_no_lock_file_is_warned_of(fresh, monkeypatch, days, more, warns):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - days * 86400} +0000")
    found = draft(fresh, {"package.json": {"scripts": {"test": "mocha"}}, "test.js": "", **more})
    assert (f"the last commit is {days} days old" in found.missing) == warns
