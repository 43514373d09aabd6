"""Host workers, which are forks of one server. Each runs a file of the test's, through Dagster's command line."""

import json
import os
import signal
import socket

import pytest

from subsched_dagster.runtime import fork_server
from subsched_dagster.runtime.workers import HostWorker
from tests.rig.site import is_alive, until

TELL_AND_WAIT = """
import json, os, subprocess
child = subprocess.Popen(["sleep", "600"])
server = subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())])
print(json.dumps({"pid": os.getpid(), "child": child.pid, "server": int(server), "env": dict(os.environ)}), flush=True)
child.wait()
"""


@pytest.fixture
def start(site):
    """Return a function that starts a worker, and returns it with what it says of itself."""
    (file := site.scratch / "tell.py").write_text(TELL_AND_WAIT)
    started = []

    def start(run, *needs, **variables):
        started.append(worker := HostWorker(site.home, run))
        worker.start(["job", "execute", "--python-file", str(file)], needs, variables)
        assert worker.death() is None
        log = site.home.daemon / f"workers/{run}.log"
        return worker, json.loads(until(lambda: next((line for line in log.open() if line.endswith("}}\n")), None)))

    yield start
    for worker in started:
        worker.remove()


def test_workers_share_a_server_and_nothing_else(start, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up-token")
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as under a daemon that a script started with `&`
    first, one = start("first", "GH_TOKEN", ONLY_FIRST="yes")
    signal.signal(signal.SIGTERM, handler)
    second, two = start("second", "GH_TOKEN")
    _, job = start("job")
    assert one["server"] == two["server"] != job["server"]
    assert one["env"]["ONLY_FIRST"] == "yes"
    assert "ONLY_FIRST" not in two["env"]
    assert two["env"]["GH_TOKEN"] == "made-up-token"
    assert "GH_TOKEN" not in job["env"]

    os.kill(one["pid"], signal.SIGKILL)
    assert "The run's worker has ended" in until(first.death)
    assert until(lambda: not is_alive(one["child"]))
    assert second.death() is None
    assert is_alive(two["child"])


@pytest.mark.parametrize("end", ["killed", "the daemon is gone"])
def test_a_worker_outlives_its_server_and_the_next_gets_a_new_one(start, end):
    first, one = start("first")
    if end == "killed":
        os.kill(one["server"], signal.SIGKILL)
    else:
        for channel in fork_server._channels.values():
            channel.shutdown(socket.SHUT_WR)
    until(lambda: not is_alive(one["server"]))
    _, two = start("second")
    assert is_alive(two["server"])
    assert first.death() is None


def test_an_idle_server_ends(start, site, monkeypatch):
    patience = "import select; wait = select.select; select.select = lambda *given: wait(*given[:3], 0.1)"
    (site.scratch / "sitecustomize.py").write_text(patience)
    monkeypatch.setenv("PYTHONPATH", str(site.scratch), prepend=":")
    first, _ = start("first")
    (channel,) = [
        each for env, each in fork_server._channels.items() if str(site.scratch) in dict(env).get("PYTHONPATH", "")
    ]
    assert channel.recv(1) == b""
    start("second")
    assert first.death() is None
