"""A real Podman, with a socket, storage, mounts and a network of its own. It starts no container."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from subsched_dagster.operations.onboarding.doctor import examine_isolation
from subsched_dagster.sandbox.engine import connect
from tests.rig.needs import missing
from tests.rig.site import until

SETTINGS = """
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "{prefix}/bin/runc"
conmon_path = ["{prefix}/bin/conmon"]
helper_binaries_dir = ["{prefix}/lib/podman"]
[network]
network_config_dir = "/run/networks"
"""


@pytest.fixture
def podman(site, tmp_path, monkeypatch):
    if not (prefix := os.environ.get("SUBSCHED_TEST_PODMAN")) or os.geteuid() != 0:
        missing("no Podman: as root, set SUBSCHED_TEST_PODMAN to a conda environment that has it")
    (settings := tmp_path / "containers.conf").write_text(SETTINGS.format(prefix=prefix))
    socket = Path(site.scratch, "podman.sock")
    script = 'mount -t tmpfs none /run && exec podman --root /run/data --storage-driver vfs system service -t 120 "$0"'
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "CONTAINERS_CONF": str(settings)}
    with subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", script, f"unix://{socket}"], env=env) as service:
        try:
            until(lambda: socket.exists() or service.poll() is not None)
            monkeypatch.setenv("DOCKER_HOST", f"unix://{socket}")
            yield
        finally:
            service.terminate()


def test_doctor_says_why_podman_is_refused_and_the_reason_holds(site, podman):
    images = dict.fromkeys(("image", "proxy_image"), "sha256:" + "0" * 64)
    site.configure(isolation={"backend": "container", **images})
    *_, last = examine_isolation(site.project)
    assert (last.check, last.result) == ("engine", "failed")
    assert "Podman 5" in last.detail
    assert "could reach the host" in last.detail
    with closing(connect()) as client:
        options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
        network = client.networks.create("inner", driver="bridge", internal=True, options=options).attrs
    assert not network["Options"]
    assert network["IPAM"]["Config"][0]["Gateway"]
