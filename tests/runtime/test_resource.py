"""Jobs and assets work on the project of the resource that they are given, and a pass's worker loads only its own."""

import subprocess
import sys

from dagster import AssetKey, DagsterInstance

from subsched_dagster import definitions
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.home import Home
from subsched_dagster.runtime.environment import PASS_VARIABLE
from tests.rig.site import STANDARD, Site


def test_a_job_acts_on_the_home_of_its_resource(site, tmp_path):
    site.allow_tasks("a")
    job = definitions.pipeline().resolve_job_def("app__pause")
    own, site.home = site.project, Home.at(tmp_path / "other-home")
    other = site.project
    job.execute_in_process(resources={"subsched": SubschedResource(home=other.home, store=other.store)})
    assert other.situation().project.paused
    assert not own.situation().project.paused


def test_the_worker_of_a_pass_defines_only_its_project_and_delivers(site, tmp_path, monkeypatch):
    site.allow_tasks("a")
    Site(tmp_path, name="other").allow_tasks("b")
    monkeypatch.setenv(PASS_VARIABLE, "app")
    loaded, instance = definitions.pipeline(), DagsterInstance.ephemeral()
    assert [job.name for job in loaded.jobs] == ["app__pass"]
    assert {key.path[0] for key in loaded.resolve_all_asset_keys()} == {"app"}

    instance.add_dynamic_partitions("app__tasks", ["a"])
    stages = [AssetKey(["app", stage.value]) for stage in STANDARD]
    loaded.resolve_job_def("app__pass").execute_in_process(instance=instance, partition_key="a", asset_selection=stages)
    assert site.status("a") == "COMPLETE"


def test_the_worker_of_a_pass_imports_no_sensor_and_no_launcher(site, monkeypatch):
    site.allow_tasks("a")
    monkeypatch.setenv(PASS_VARIABLE, "app")
    code = "import sys; from subsched_dagster import definitions; definitions.pipeline(); print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "subsched_dagster.defs.assets" in imported
    assert imported & {"subsched_dagster.defs.sensors", "dagster_docker", "githubkit", "grpc"} == set()
