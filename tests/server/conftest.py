import os
import shlex
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import httpx
import pytest

from tests.rig.needs import missing
from tests.rig.site import free_port, until

EXAMPLE = Path(__file__).parents[2] / "examples/server"


def unit_text():
    """The shipped unit, for this installation."""
    return (EXAMPLE / "subsched.service").read_text().replace("/opt/subsched/bin", str(Path(sys.executable).parent))


def ui_answers(port):
    try:
        return "dagster_version" in httpx.get(f"http://127.0.0.1:{port}/server_info", trust_env=False).text
    except httpx.TransportError:
        return False


def listeners(port):
    if not shutil.which("ss"):
        missing("no ss on PATH")
    shown = subprocess.run(["ss", "-Hltn", f"sport = {port}"], capture_output=True, text=True, check=True).stdout
    return [line.split()[3] for line in shown.splitlines()]


@pytest.fixture
def service(daemon, site):
    """The unit's command as a plain process, started as systemd starts it: in `/`, with a bare environment."""
    site.cli("status")  # registers the project
    unit, port = ConfigParser(), free_port()
    unit.read_string(unit_text())
    argv = shlex.split(unit["Service"]["ExecStart"].replace("3000", str(port)))
    environment = {
        name: os.environ[name] for name in ("SUBSCHED_HOME", "DOCKER_HOST", "PYTHONPATH") if name in os.environ
    }
    with subprocess.Popen(argv, cwd="/", env=environment | {"PATH": os.defpath}, stdin=subprocess.DEVNULL) as process:
        try:
            until(lambda: process.poll() is not None or ui_answers(port))
            assert process.poll() is None
            process.port = port
            yield process
        finally:
            process.terminate()
