"""Fixtures for the Docker engine that `.ci/engine up` starts, and for the scripted model behind it."""

import ctypes
import fcntl
import os
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import docker
import pytest

from subsched_dagster.config.isolation import Isolation
from tests.rig.dns import Names
from tests.rig.https import Hello, Https
from tests.rig.model import HOSTS, Model
from tests.rig.needs import missing

ADDRESS = "203.0.113.10"
CLONE_NEWNET = 0x40000000


class Engine:
    address = ADDRESS
    """Where the stand-in servers listen; containers on the default bridge can reach it."""

    def __init__(self, state, client, scratch, stack):
        self._stack = stack
        self.client = client
        self.image = client.images.get("subsched-test-sandbox").id
        self.proxy_image = client.images.get("subsched-test-proxy").id
        self.ca = state / "ca.pem"
        self._names = self.run_server(Names(ADDRESS))
        self._https = self.run_server(Https(ADDRESS, state, scratch))

    @property
    def lookups(self):
        """Every name that a container has asked the name server for."""
        return self._names.asked

    def isolation(self, **settings):
        return Isolation(**{"backend": "container", "image": self.image, "proxy_image": self.proxy_image, **settings})

    def derive(self, script="true", changes=None):
        """The id of the sandbox image as this script and these Dockerfile lines change it."""
        container = self.client.containers.run(self.image, ["sh", "-c", script], user="0", detach=True)
        container.wait()
        image = container.commit(changes=changes)
        container.remove()
        self._stack.callback(image.remove, force=True)
        return image.id

    def add_name(self, name, address=ADDRESS):
        self._names.addresses[name] = address

    def serve_https(self, *names, handler=Hello):
        """Answer for these names on port 443. `handler` is called as `socketserver` calls a handler class."""
        self._https.add(names, handler)
        for name in names:
            self.add_name(name)

    def run_server(self, server):
        """Run any `socketserver` server until the test ends."""
        self._stack.callback(server.server_close)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return server

    def add_address(self, address):
        """Give the namespace one more address until the test ends, for a listener of the test's own."""
        at_once = ["nodad"] if ":" in address else []  # or an IPv6 address cannot be bound for a moment
        subprocess.run(["ip", "address", "replace", address, "dev", "lo", *at_once], check=True)
        self._stack.callback(subprocess.run, ["ip", "address", "delete", address, "dev", "lo"], capture_output=True)

    def running(self, label):
        found = self.client.containers.list(filters={"label": label}, ignore_removed=True)
        return [container for container in found if not container.name.endswith("-proxy")]

    def leftovers(self):
        """The names of all containers, and of the networks that are not the engine's own."""
        containers = [found["Names"][0].lstrip("/") for found in self.client.api.containers(all=True)]
        return containers + [found["Name"] for found in self.client.api.networks(filters={"type": "custom"})]

    def clear(self):
        for found in self.client.api.containers(all=True):
            with suppress(docker.errors.APIError):  # something else is removing it
                self.client.api.remove_container(found["Id"], force=True, v=True)
        self.client.networks.prune()


def _setns(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


@contextmanager
def inside(namespace):
    """Move this thread, and so the threads and processes that it starts, to where nothing has a route out."""
    with open("/proc/thread-self/ns/net") as outside, open(namespace) as within:
        _setns(within)
        try:
            yield
        finally:
            _setns(outside)


@pytest.fixture
def engine(monkeypatch, tmp_path_factory):
    """The engine, for this test alone. Name it before any fixture that listens on loopback, which is its own here."""
    if not (folder := os.environ.get("SUBSCHED_TEST_ENGINE")):
        missing("no test engine: as root, run `.ci/engine up` and source the file that it names")
    if os.geteuid() != 0:
        missing("only root can join the test engine's network namespace")
    state = Path(folder)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(open(state / "lock")), fcntl.LOCK_EX)
            stack.enter_context(inside(state / "netns"))
            monkeypatch.setenv("DOCKER_HOST", f"unix://{state}/docker.sock")
            for variable in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
                monkeypatch.delenv(variable, raising=False)
            client = stack.enter_context(closing(docker.from_env()))
        except (OSError, docker.errors.DockerException):
            missing(f"the test engine in {state} is not running: run `.ci/engine up`")
        engine = Engine(state, client, tmp_path_factory.mktemp("certificates"), stack)
        engine.clear()
        stack.callback(engine.clear)
        yield engine


@pytest.fixture
def model(engine):
    """The scripted model, under the providers' own host names."""
    model = Model()
    engine.serve_https(*HOSTS, handler=model.handler)
    return model
