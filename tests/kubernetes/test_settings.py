"""`backend: kubernetes` in the settings, and the commands that meet it outside a cluster."""

import pytest

from tests.rig.cluster.pod_box import ANY_IMAGE

PODS = {"backend": "kubernetes", "image": ANY_IMAGE, "proxy_image": ANY_IMAGE}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"image": "sha256:" + "0" * 64}, "a node cannot pull an id"),
        ({"pids_limit": 5}, "podPidsLimit"),
        ({"run_worker": "host"}, "would be ignored on Kubernetes"),
        ({"kubernetes": {"nodeselector": {}}}, "nodeSelector"),
        ({"kubernetes": {"tolerations": [{"effect": "Never"}]}}, "NoSchedule"),
        ({"backend": "container", "kubernetes": {"runtimeClassName": "gvisor"}}, "set backend: kubernetes"),
    ],
)
def test_a_key_that_could_not_work_is_refused(site, keys, said):
    site.configure(isolation=PODS | keys)
    assert said in site.cli("config", "validate", code=2).err


def test_outside_the_cluster_no_work_starts(site):
    site.configure(isolation=PODS)
    assert "works only in the chart's pod" in site.cli("doctor", code=1).out
    manifest = site.manifest("a")
    assert "works only in the chart's pod" in site.cli("allow", "--allow-native", "--manifest", manifest, code=2).err


@pytest.mark.parametrize("registry", ["", "team", "registry.invalid/Team", "http://registry.invalid", "a.invalid/b:1"])
def test_a_wrong_registry_is_refused_before_any_build(site, registry):
    before = (site.root / "subsched.yaml").read_text()
    assert "expected a registry" in site.cli("isolation", "setup", "--push-to", registry, code=2).err
    assert (site.root / "subsched.yaml").read_text() == before
