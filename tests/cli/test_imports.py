"""A command loads only the libraries that it works with, because imports are most of a short command's time."""

import subprocess
import sys

import pytest

from subsched_dagster.cli import options
from subsched_dagster.scheduling import grant

SERVICES = {"dagster", "docker", "githubkit", "httpx", "requests", "mcp"}
HEAVY = SERVICES | {"alembic", "jinja2", "markdown_it", "pydantic", "rich", "rustworkx", "sqlalchemy", "yaml"}


def imported_by(site, *words):
    argv = [sys.executable, "-X", "importtime", "-m", "subsched_dagster", *words]
    ran = subprocess.run(argv, cwd=site.root, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}


@pytest.mark.parametrize("words", ["--help", "--version"])
def test_help_imports_no_heavy_library(site, words):
    imported = imported_by(site, *words.split())
    assert "typer" in imported
    assert imported & HEAVY == set()


def test_a_kept_status_imports_not_even_typer(site):
    site.cli("run", "--dry-run", "--manifest", site.manifest("a"))
    site.cli("cancel", "a")
    imported = imported_by(site, "status")
    assert "subsched_dagster.glance" in imported
    assert imported & (HEAVY | {"typer"}) == set()


@pytest.mark.parametrize("words", ["status", "metrics", "explain 1"])
def test_looking_imports_neither_dagster_nor_a_network_client(hub, github, words):
    github.add_issue("A task")
    hub.allow()  # which keeps no report for `status`
    imported = imported_by(hub, *words.split())
    assert "sqlalchemy" in imported
    assert imported & SERVICES == set()


def test_a_pass_starts_without_the_libraries_that_only_some_passes_use():
    argv = [sys.executable, "-c", "import sys, subsched_dagster.defs.passes; print(*sys.modules)"]
    imported = set(subprocess.check_output(argv, text=True).split())
    assert "subsched_dagster.stages.verification" in imported
    assert imported & {"docker", "githubkit", "markdown_it", "subsched_dagster.config.manifest"} == set()


def test_the_poll_interval_that_help_shows_is_a_grants_default():
    assert options.DEFAULT_POLL_SECONDS == grant.DEFAULT_POLL_SECONDS
