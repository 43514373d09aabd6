import os
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from subsched_dagster.errors import Outage
from subsched_dagster.home import Home
from subsched_dagster.sandbox.container import reap
from tests.rig.containers import Box, containers

HOSTS = ("allowed.test",)
ABSENT = "sha256:" + "0" * 64


class Relay(socketserver.ThreadingUnixStreamServer):
    """The engine's socket under another name, which a test can cut without stopping the engine."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), None)
        self.target, self.connections = os.environ["DOCKER_HOST"].removeprefix("unix://"), []

    def finish_request(self, request, _):
        self.connections.append(request)
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(self.target)
            threading.Thread(target=self.copy, args=(request, upstream), daemon=True).start()
            self.copy(upstream, request)

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        os.unlink(self.server_address)
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def test_no_engine_is_an_outage_that_may_pass(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(Outage, match=r"Docker does not answer \(.*No such file.*\). Start it") as caught:
        reap(Home(tmp_path), "project/1")
    assert caught.value.service == "docker"
    assert caught.value.lasting is False


def test_a_forbidden_socket_is_a_lasting_outage(engine, monkeypatch, tmp_path):
    engine.run_server(Relay(tmp_path / "s"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    sandbox = Box(engine, tmp_path)
    sandbox.reap("project/1")
    sandbox = Box(engine, tmp_path)
    os.seteuid(4321)
    try:
        with pytest.raises(Outage, match="docker group") as caught:
            sandbox.reap("project/1")
    finally:
        os.seteuid(0)
    assert caught.value.lasting


@pytest.mark.parametrize("key", ["image", "proxy_image"])
def test_a_missing_image_is_a_lasting_outage(engine, tmp_path, key):
    with pytest.raises(Outage, match=f"no image {ABSENT}.*isolation.{key}") as caught:
        Box(engine, tmp_path, **{key: ABSENT}).run("true", hosts=HOSTS)
    assert caught.value.lasting
    assert engine.leftovers() == []


def test_a_proxy_image_without_squid_is_a_lasting_outage(engine, tmp_path):
    with pytest.raises(Outage, match="squid: not found") as caught:
        Box(engine, tmp_path, proxy_image=engine.image).run("true", hosts=HOSTS)
    assert caught.value.lasting
    assert engine.leftovers() == []


def test_a_failure_after_the_proxy_died_is_not_the_commands(engine, tmp_path):
    script = "echo up; until [ -e go ]; do sleep 0.2; done; exit 1"
    with Box(engine, tmp_path).running(script, hosts=HOSTS) as future:
        containers(engine)[1].remove(force=True)
        (tmp_path / "go").touch()
        with pytest.raises(Outage, match="The proxy ended"):
            future.result()


@pytest.mark.parametrize("hosts", [None, HOSTS])
def test_an_engine_lost_midway_is_an_outage_and_its_leftovers_can_be_reaped(engine, monkeypatch, tmp_path, hosts):
    relay = engine.run_server(Relay(tmp_path / "s"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    with Box(engine, tmp_path).running(hosts=hosts) as future:
        relay.cut()
        with pytest.raises(Outage, match="Docker does not answer"):
            future.result()
    assert engine.leftovers()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{relay.target}")
    Box(engine, tmp_path).reap("project/1")
    assert engine.leftovers() == []
