"""What is made of the API server's answers."""

import copy
from pathlib import Path

import pytest

from subsched_dagster.config.isolation import Placement
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.kubernetes import specs, status
from subsched_dagster.sandbox.kubernetes.admission import check_admitted
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.kubernetes.policies import check_policies
from tests.rig.cluster.pod_box import ANY_IMAGE

CLUSTER = Cluster(
    namespace="n", release="r", claim="c", volume=Path("/srv"), user=1, image=ANY_IMAGE, service_account="a", secret="s"
)
MOUNT = {"name": "shared", "mountPath": "/workspace", "subPath": "one", "readOnly": True}
ASKED = {
    "metadata": {"labels": {specs.ROLE: "sealed"}},
    "spec": specs.pod_spec(
        CLUSTER,
        [specs.idle_container("sandbox", ANY_IMAGE, specs.limits(4, "8g"), [MOUNT])],
        [specs.shared(CLUSTER)],
        Placement(runtimeClassName="gvisor", nodeSelector={"pool": "agents"}),
    ),
}
OWN = "spec/containers/0"


def admitted(path, value):
    *way, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    place = pod = copy.deepcopy(ASKED)
    for step in way:
        place = place[step]
    place[last] = value
    return pod


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("spec/hostNetwork", True),
        ("spec/hostPID", True),
        ("spec/shareProcessNamespace", True),
        ("spec/automountServiceAccountToken", None),
        ("spec/initContainers", [{"name": "mesh"}]),
        ("spec/ephemeralContainers", [{"name": "debugger"}]),
        ("spec/containers", [*ASKED["spec"]["containers"], {"name": "sidecar"}]),
        ("spec/volumes/0", {"name": "shared", "hostPath": {"path": "/"}}),
        ("spec/runtimeClassName", None),
        ("spec/nodeSelector", {}),
        ("spec/securityContext/runAsUser", 0),
        ("spec/securityContext/fsGroup", 0),
        ("spec/securityContext/seccompProfile/type", "Unconfined"),
        ("spec/aFieldOfALaterVersion", True),
        (f"{OWN}/image", "registry.invalid/subsched@sha256:" + "1" * 64),
        (f"{OWN}/env", [{"name": "AWS_ROLE_ARN", "value": "x"}]),
        (f"{OWN}/securityContext/privileged", True),
        (f"{OWN}/securityContext/capabilities/add", ["NET_ADMIN"]),
        (f"{OWN}/volumeMounts/0/subPath", ""),
        (f"{OWN}/volumeMounts/0/readOnly", None),
        (f"{OWN}/resources/limits/memory", "80Gi"),
        (f"metadata/labels/{specs.ROLE}", "proxy"),
        ("metadata/annotations", {"k8s.v1.cni.cncf.io/networks": "office"}),
    ],
)
def test_a_change_to_a_pod_is_refused(path, value):
    with pytest.raises(Outage, match="the cluster has changed"):
        check_admitted(ASKED, admitted(path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("spec/tolerations", [{"key": "spot"}]),
        ("spec/nodeSelector/zone", "a"),
        ("spec/imagePullSecrets", [{"name": "default"}]),
        (f"{OWN}/image", ANY_IMAGE.replace("registry", "mirror")),
        (f"{OWN}/resources/limits", {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "1Gi"}),
        ("metadata/labels/team", "a"),
    ],
)
def test_a_default_or_a_placement_is_not(path, value):
    assert check_admitted(ASKED, admitted(path, value)) is None


def policy(selector, **rules):
    return {
        "metadata": {"name": "it"},
        "spec": {"podSelector": selector, "policyTypes": ["Ingress", "Egress"], **rules},
    }


def expression(operator, *values):
    return {"matchExpressions": [{"key": specs.ROLE, "operator": operator, **({"values": values} if values else {})}]}


@pytest.mark.parametrize("direction", ["egress", "ingress"])
@pytest.mark.parametrize(
    ("selector", "opens"),
    [
        ({}, True),
        ({"matchLabels": {"team": "a"}}, True),
        ({"matchLabels": {"team": "b"}}, False),
        (expression("Exists"), True),
        (expression("DoesNotExist"), False),
        (expression("In", "sealed"), True),
        (expression("NotIn", "sealed"), False),
        (expression("NotIn", "proxy"), True),
    ],
)
def test_another_policy_counts_if_it_selects_the_sandbox(selector, opens, direction):
    policies, labels = [policy({}), policy(selector, **{direction: [{}]})], {specs.ROLE: "sealed", "team": "a"}
    if opens:
        with pytest.raises(Outage, match=f"allows a sandbox more {direction}"):
            check_policies(policies, labels)
    else:
        assert check_policies(policies, labels) is None


def test_no_policy_is_no_isolation():
    with pytest.raises(Outage, match="no NetworkPolicy limits"):
        check_policies([policy({"matchLabels": {specs.ROLE: "proxy"}})], {specs.ROLE: "sealed"})


@pytest.mark.parametrize(
    ("conditions", "more", "said"),
    [
        ({"Ready": "True", "ContainersReady": "True"}, {}, None),
        ({"Ready": "False", "ContainersReady": "False"}, {}, None),
        ({"Ready": "False", "ContainersReady": "True"}, {}, "is on node1, which has stopped answering"),
        ({}, {"reason": "Evicted", "message": "The node was low on memory"}, "was ended by its node (The node was low"),
    ],
)
def test_a_pod_that_reads_running_may_be_lost(conditions, more, said):
    listed = [{"type": kind, "status": value} for kind, value in conditions.items()]
    found = status.loss(
        {"metadata": {}, "spec": {"nodeName": "node1"}, "status": {"phase": "Running", "conditions": listed, **more}}
    )
    assert found.startswith(said) if said else found is None
