"""A cluster that does not isolate a sandbox, or does not run it, on the real API server and nodes."""

import pytest

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.base import SandboxLost
from subsched_dagster.sandbox.kubernetes import pods, proof
from subsched_dagster.workspace.fencing import Fence, sweep
from tests.rig.cluster.pod_box import ANY_IMAGE, NAMESPACE, PodBox
from tests.rig.site import until


@pytest.fixture
def box(cluster, monkeypatch):
    monkeypatch.setattr(proof, "PATIENCE_SECONDS", 3)
    return PodBox(cluster, monkeypatch)


def refusal(box, **command):
    with pytest.raises(Outage) as raised:
        box.run("touch ran", **command)
    assert not (box.workspace / "ran").exists()
    assert box.leftovers() == []
    return str(raised.value)


def test_nothing_runs_where_the_policies_are_not_enforced(box, cluster, engine):
    engine.serve_https("allowed.test")
    cluster.enforcer.stop()
    assert "a sandbox reaches allowed.test, its node, the API server without" in refusal(box, hosts=("allowed.test",))


def test_nothing_runs_beside_a_policy_that_lets_every_pod_out(box, cluster):
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}]}
    metadata = {"name": "internet", "namespace": NAMESPACE}
    with cluster.having(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
    ):
        assert "the NetworkPolicy internet allows a sandbox more egress" in refusal(box)


def test_nothing_runs_in_a_pod_that_a_webhook_has_changed(box, cluster):
    with cluster.mutating(NAMESPACE, [{"op": "replace", "path": "/spec/automountServiceAccountToken", "value": True}]):
        assert "changed spec.automountServiceAccountToken" in refusal(box)


def test_a_pod_that_cannot_be_scheduled_says_why(cluster, monkeypatch):
    monkeypatch.setattr(pods, "START_SECONDS", 2)
    said = refusal(PodBox(cluster, monkeypatch, kubernetes={"nodeSelector": {"pool": "none"}}))
    assert "cannot be scheduled (0/2 nodes are available: 2 node(s) didn't match" in said


def test_an_image_that_cannot_be_pulled_says_why(cluster, monkeypatch):
    absent = ANY_IMAGE.replace("registry.invalid", "203.0.113.10:5000")
    assert "not found" in refusal(PodBox(cluster, monkeypatch, image=absent))


def test_the_settings_choose_the_node_and_the_runtime(cluster, monkeypatch):
    placement = {"runtimeClassName": "own", "nodeSelector": {"kubernetes.io/hostname": "node2"}}
    box = PodBox(
        cluster, monkeypatch, kubernetes=placement | {"tolerations": [{"key": "agents", "operator": "Exists"}]}
    )
    cluster.kubectl("taint", "--overwrite", "node", "node2", "agents=only:NoSchedule")
    cluster.stack.callback(cluster.kubectl, "taint", "node", "node2", "agents-")
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "own"}, "handler": "runc"}
    with cluster.having(runtime), box.running():
        (pod,) = box.pods()
    assert (pod["spec"]["nodeName"], pod["spec"]["runtimeClassName"]) == ("node2", "own")


def test_a_pod_that_lives_on_cannot_write_to_the_mended_folder(box):
    fence, log = Fence(box.workspace.parent), box.workspace / "log"
    with box.running("echo up; while :; do echo line >>/workspace/log; sleep 0.05; done") as future:
        until(log.exists)
        fence.mend()
        kept, (old,) = log.read_text(), fence.folder.parent.with_name("fenced").glob(f"{fence.folder.name}.*/1/log")
        until(lambda: len(old.read_text()) > len(kept) + 50)
        assert log.read_text() == kept != ""
        box.cluster.kubectl("-n", NAMESPACE, "delete", "pods", "--all", "--force")
        assert isinstance(future.exception(), SandboxLost)
    sweep(fence.folder.parents[1])
    assert not old.exists()
