"""`HardenedK8sRunLauncher`, on the real API server. The chart's test runs its Jobs to their end."""

import json
from datetime import timedelta

import pytest
from dagster import AssetKey, DagsterInstance
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.launcher.base import LaunchRunContext
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from dagster_k8s import K8sRunLauncher
from dagster_k8s.container_context import K8sContainerContext

from subsched_dagster import HardenedK8sRunLauncher, definitions
from subsched_dagster.runtime import job_worker
from subsched_dagster.runtime.cleanup import DISPATCH_TAG, dispatch_id, reclaim
from tests.rig.cluster.pod_box import ANY_IMAGE, NAMESPACE, PodBox
from tests.rig.postgres import Postgres
from tests.rig.site import Site, until

PLANTED = {"container_config": {"security_context": {"privileged": True}, "env": [{"name": "PLANTED", "value": "1"}]}}
LAUNCHER = {"module": "subsched_dagster", "class": "HardenedK8sRunLauncher"}


@pytest.fixture
def site(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSCHED_DATABASE_URL", cluster.stack.enter_context(Postgres()).new_database())
    with Site(tmp_path) as site:
        site.allow_tasks("a")
        site.reserve()
        PodBox(cluster, monkeypatch)  # for its namespace
        monkeypatch.setenv("KUBECONFIG", str(cluster.state / "kubeconfig"))
        told = {"namespace": NAMESPACE, "release": "test", "claim": "shared", "volume": str(tmp_path), "user": 65532}
        told |= {"image": ANY_IMAGE, "service_account": "test-worker", "secret": "subsched"}
        monkeypatch.setenv("SUBSCHED_CLUSTER", json.dumps(told | {"worker": {"nodeSelector": {"pool": "none"}}}))
        yield site
    cluster.kubectl("-n", NAMESPACE, "delete", "jobs", "--all")


@pytest.fixture
def instance(site):
    site.home.dagster.mkdir()
    (site.home.dagster / "dagster.yaml").write_text(json.dumps({"run_launcher": LAUNCHER}))
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        yield instance


def launch(site, instance):
    """As a code location and a user would who want a weaker pod."""
    instance.add_dynamic_partitions("app__tasks", ["a"])
    pointer = ModuleCodePointer("subsched_dagster.definitions", "pipeline", None)
    context = {"k8s": {"namespace": "planted", "service_account_name": "planted", "run_k8s_config": PLANTED}}
    origin = RepositoryPythonOrigin("/no/python", pointer, "planted:1", ["/no/dagster"], context)
    tags = {"dagster/partition": "a", "dagster-k8s/config": json.dumps(PLANTED), "dagster/image": "planted:1"}
    run = instance.create_run_for_job(
        definitions.pipeline().resolve_job_def("app__pass"),
        asset_selection={AssetKey(["app", "implementation"])},
        tags=tags | {DISPATCH_TAG: dispatch_id(site.project.task("a"))},
        job_code_origin=JobPythonOrigin("app__pass", origin),
    )
    instance.run_launcher.launch_run(LaunchRunContext(run, None))
    return run


def test_nothing_weakens_the_job_and_one_that_finds_no_node_delays_its_task(cluster, site, instance, monkeypatch):
    assert issubclass(HardenedK8sRunLauncher, K8sRunLauncher)
    run = launch(site, instance)
    assert "PLANTED" in str(K8sContainerContext.create_for_run(run, None, include_run_tags=True))  # the control
    (pod,) = until(lambda: cluster.find(NAMESPACE, "pods"))  # so `restricted` has admitted it
    (worker,) = pod["spec"]["containers"]
    del worker["args"]  # they carry the run's origin, of which the worker reads only the module
    assert "planted" not in json.dumps(pod).lower()
    assert {mount["subPath"] for mount in worker["volumeMounts"] if mount["name"] == "shared"} == {
        *("home/store", "home/dagster", "home/projects/app", "app/.git", "app/subsched.yaml"),
        *("home/projects/app/workspaces/a", "home/projects/app/workspaces/-train"),
    }
    assert instance.run_launcher.check_run_worker_health(run).status.value == "RUNNING"

    monkeypatch.setattr(job_worker, "SCHEDULING_PATIENCE", timedelta())
    until(lambda: reclaim(site.project, instance) or not site.project.task("a").claim)
    assert "The run's pod cannot be scheduled (0/2 nodes are available" in site.events("delayed")[0].message
    assert "cannot be scheduled" in site.cli("status").out
    assert site.project.task("a").counters.interruptions == 0
    assert cluster.find(NAMESPACE, "pods,jobs") == []
    until(site.reserve)
    assert "its last attempt was delayed: The run's pod cannot be scheduled" in site.cli("explain", "a").out


def test_a_run_whose_pod_is_taken_away_delays_its_task(cluster, site, instance):
    launch(site, instance)
    until(lambda: cluster.find(NAMESPACE, "pods"))
    cluster.kubectl("-n", NAMESPACE, "delete", "pods", "--all")
    until(lambda: reclaim(site.project, instance) or not site.project.task("a").claim)
    assert "The run's pod was" in site.events("delayed")[0].message


def test_no_job_starts_whose_pod_a_webhook_would_change(cluster, site, instance):
    whole_volume = {"name": "shared", "mountPath": "/all"}
    with cluster.mutating(
        NAMESPACE, [{"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": whole_volume}]
    ):
        launch(site, instance)
    assert "the cluster has changed spec.containers[0].volumeMounts" in site.reason("a")
    assert cluster.find(NAMESPACE, "pods,jobs") == []
