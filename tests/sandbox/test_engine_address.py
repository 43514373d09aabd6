import hashlib
import json

import pytest

from subsched_dagster.errors import Outage
from subsched_dagster.runtime.worker_image import engine_socket
from subsched_dagster.sandbox import address
from subsched_dagster.sandbox.engine import connect


@pytest.fixture
def config(tmp_path, monkeypatch):
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    return tmp_path / "config.json"


def add_context(config, name, url):
    (folder := config.parent / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest()).mkdir(parents=True)
    (folder / "meta.json").write_text(json.dumps({"Name": name, "Endpoints": {"docker": {"Host": url}}}))


def test_each_way_to_name_an_engine_wins_over_those_before_it(config, tmp_path, monkeypatch):
    default = tmp_path / "default.sock"
    assert address.choose(default).socket == default
    (tmp_path / "podman").mkdir()
    for socket in (tmp_path / "podman/podman.sock", tmp_path / "docker.sock", default):
        socket.touch()
        assert address.choose(default).socket == socket
    for name in ("current", "named"):
        add_context(config, name, f"unix://{tmp_path}/{name}")
    config.write_text('\ufeff{"currentContext": "current"}\r\n')
    assert address.choose(default).socket == tmp_path / "current"
    monkeypatch.setenv("DOCKER_CONTEXT", "default")
    assert address.choose(default).socket == default
    monkeypatch.setenv("DOCKER_CONTEXT", "named")
    assert address.choose(default).socket == tmp_path / "named"
    monkeypatch.setenv("DOCKER_HOST", "ssh://engine.invalid")
    assert address.choose(default).socket is None


def test_a_missing_context_or_damaged_settings_are_named(config, tmp_path, monkeypatch):
    config.write_text("{")
    with pytest.raises(Outage, match=r"config\.json cannot be read"):
        address.choose(tmp_path / "default.sock")
    config.write_text('{"currentContext": "gone"}')
    with pytest.raises(Outage, match=r"no Docker context named gone.*docker context use"):
        address.choose(tmp_path / "default.sock")
    monkeypatch.setenv("DOCKER_CONTEXT", "lost")
    with pytest.raises(Outage, match=r"named lost.*unset DOCKER_CONTEXT"):
        address.choose(tmp_path / "default.sock")


def test_the_client_and_the_worker_follow_a_context(engine, tmp_path, monkeypatch):
    (link := tmp_path / "s").symlink_to(engine_socket())
    add_context(tmp_path / "config.json", "mine", f"unix://{link}")
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONTEXT", "mine")
    assert engine_socket() == link
    assert connect().images.get(engine.image)
