"""examples/server/subsched.service."""

import shutil
import subprocess

from tests.rig.needs import missing
from tests.server.conftest import listeners, unit_text


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        missing("no systemd-analyze on PATH")
    (unit := tmp_path / "subsched.service").write_text(unit_text())
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert unit.name not in verified.stderr  # an unknown key is only a warning


def test_its_command_serves_on_loopback_only_and_leaves_nothing_when_stopped(service, site):
    assert listeners(service.port) == [f"127.0.0.1:{service.port}"]
    assert site.daemon_pid
    service.terminate()  # with KillMode=process, no other process gets the signal
    assert service.wait(90) == 0
    assert (listeners(service.port), site.daemon_pid) == ([], None)
