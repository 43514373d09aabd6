"""What a form can resolve, and what a process inherits."""

import pytest
from dagster import BoolSource, DagsterInvalidConfigError, IntSource, StringSource, serialize_value, validate_run_config
from dagster._core.remote_representation.external_data import RepositorySnap

from subsched_dagster import definitions
from subsched_dagster.home import Home
from subsched_dagster.runtime.environment import FORGE_ACCESS, environment


@pytest.mark.parametrize("location", [definitions.pipeline, definitions.backlog], ids=["pipeline", "backlog"])
def test_no_part_of_any_run_config_resolves_a_variable(site, location):
    site.configure(schedule={"cron": "0 0 * * *"})
    site.allow_tasks("a")
    jobs = location().get_repository_def().get_all_jobs()
    assert "__ASSET_JOB" in [job.name for job in jobs]
    types = {each.key for job in jobs for each in job.run_config_schema.all_config_types()}
    assert types & {StringSource.key, IntSource.key, BoolSource.key} == set()


@pytest.mark.parametrize("field", ["home", "store", "project", "settings"])
@pytest.mark.parametrize("value", ["/elsewhere", {"env": "HOME"}], ids=["a path", "a variable"])
def test_run_config_cannot_point_the_resource_elsewhere(site, field, value):
    site.allow_tasks("a")
    job = definitions.pipeline().resolve_job_def("app__pause")
    validate_run_config(job, {"resources": {"subsched": {"config": {}}}})  # the control
    with pytest.raises(DagsterInvalidConfigError, match=f'unexpected config entry "{field}"'):
        validate_run_config(job, {"resources": {"subsched": {"config": {field: value}}}})


def test_the_ui_is_not_told_the_resources_home(site):
    site.allow_tasks("a")
    repository = definitions.pipeline().get_repository_def()
    assert "subsched" in repository.get_top_level_resources()
    assert str(site.home.path) not in serialize_value(RepositorySnap.from_def(repository))


@pytest.mark.parametrize(
    "name", ["GH_TOKEN", "SUBSCHED_NOTIFY_URLS", "HTTPS_PROXY", "PGPASSWORD", "DAGSTER_CLOUD_API_TOKEN", "ANY_OTHER"]
)
def test_a_secret_is_not_inherited_unless_it_is_needed(tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, "made-up")
    assert name not in environment(Home(tmp_path))


def test_a_process_gets_what_it_needs(tmp_path, monkeypatch):
    needed = {"GITHUB_TOKEN": "made-up", "PGPASSWORD": "made-up", "TZ": "Asia/Tokyo"}
    for name, value in needed.items():
        monkeypatch.setenv(name, value)
    assert needed.items() <= environment(Home(tmp_path, "postgresql:///subsched"), *FORGE_ACCESS).items()
