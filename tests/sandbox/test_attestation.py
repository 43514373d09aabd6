import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.sandbox import attestation
from subsched_dagster.sandbox import engine as docker_engine
from subsched_dagster.sandbox.credentials import read_secret
from tests.rig.containers import Box

FETCH = "python -c \"import urllib.request as r; print(r.urlopen('https://allowed.test/').read().decode())\""
SQUID = (
    "http_port 3128\nacl listed dstdomain allowed.test\nhttp_access allow listed\npid_filename none\npinger_enable off"
)


def own_network(engine, tmp_path, internal=True):
    """Set up by hand, as the original's guide has it."""
    engine.serve_https("allowed.test")
    network = engine.client.networks.create("provider-internal", internal=internal)
    script = f"echo '{SQUID}' > /tmp/squid.conf; exec squid -N -d1 -f /tmp/squid.conf"
    proxy = engine.client.containers.run(engine.proxy_image, ["sh", "-c", script], name="my-proxy", detach=True)
    network.connect(proxy)
    next(line for line in proxy.logs(stream=True) if b"Accepting HTTP" in line)
    return Box(engine, tmp_path, network=network.name, proxy_url="http://my-proxy:3128")


def test_an_operators_own_network_works_one_sandbox_at_a_time_and_is_left_in_place(engine, tmp_path):
    box = own_network(engine, tmp_path)
    with ThreadPoolExecutor(1) as pool:
        with box.running(hosts=()):
            second = pool.submit(box.run, FETCH, hosts=(), owner="project/2")
            time.sleep(2)
            assert not second.done()
            assert len(engine.client.containers.list(all=True)) == 2
        assert second.result().text == "hello"
    assert sorted(engine.leftovers()) == ["my-proxy", "provider-internal"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda client: client.containers.get("my-proxy").kill(), "docker start my-proxy"),
        (lambda client: client.networks.get("provider-internal").disconnect("my-proxy"), "docker network connect"),
        (lambda client: client.containers.get("my-proxy").remove(force=True), "No such container"),
        (
            lambda client: client.containers.run(
                "subsched-test-proxy", "sleep 99", name="stranger", network="provider-internal", detach=True
            ),
            "also has stranger",
        ),
    ],
)
def test_a_spoiled_network_fails_closed(engine, tmp_path, spoil, reason):
    box = own_network(engine, tmp_path)
    spoil(engine.client)
    with pytest.raises(Outage, match=reason):
        box.run("touch ran", hosts=())
    assert not (tmp_path / "ran").exists()


def test_a_network_with_a_route_out_or_another_proxy_fails_closed(engine, tmp_path):
    with pytest.raises(Outage, match="has a route out"):
        own_network(engine, tmp_path, internal=False).run("true", hosts=())
    other = Box(
        engine, tmp_path, network="provider-internal", proxy_url="http://my-proxy:3128", proxy_image=engine.image
    )
    with pytest.raises(Outage, match=r"does not run isolation\.proxy_image"):
        other.run("true", hosts=())


def test_an_image_with_a_volume_fails_closed_and_leaves_none(engine, tmp_path):
    with pytest.raises(Outage, match="would also mount /data"):
        Box(engine, tmp_path, image=engine.derive(changes="VOLUME /data")).run("touch ran")
    assert engine.leftovers() == []
    assert engine.client.volumes.list() == []
    assert list(tmp_path.glob("ran")) == []


@pytest.mark.parametrize(
    ("weakening", "promise"),
    [
        ({"read_only": False}, "a read-only root"),
        ({"cap_add": ["CHOWN"]}, "no capabilities"),
        ({"security_opt": None}, "no new privileges"),
        ({"nano_cpus": None}, "a CPU limit"),
        ({"mem_limit": None, "memswap_limit": None}, "a memory limit"),
        ({"pids_limit": None}, "a process limit"),
        ({"user": "7:7"}, "the user 1:1"),
    ],
)
def test_each_promise_is_read_back_from_the_engine(engine, weakening, promise):
    sound = docker_engine.hardening(cpus=1, memory="64m", pids=9) | {"user": "1:1"}
    attestation.check_container(engine.client.containers.create(engine.image, **sound), user="1:1", mounts=set())
    weak = engine.client.containers.create(engine.image, **sound | weakening)
    with pytest.raises(Outage, match=promise):
        attestation.check_container(weak, user="1:1", mounts=set())


def test_an_engine_that_cannot_limit_is_refused(engine):
    attestation.check_engine(engine.client.info())
    with pytest.raises(Outage, match="cannot limit memory"):
        attestation.check_engine(engine.client.info() | {"MemoryLimit": False})


@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (lambda folder: folder.chmod(0o750), "chmod 700"),
        (lambda folder: (folder / "token").chmod(0o644), "chmod 600"),
        (lambda folder: (folder / "other").symlink_to("token"), "not a link"),
        (lambda folder: (folder.parent / "copy").hardlink_to(folder / "token"), "not a link"),
        (lambda folder: folder.symlink_to(folder.rename(folder.with_name("moved"))), "not a link"),
        (lambda folder: (folder / "token").write_text("x" * 100_000), "larger than"),
    ],
)
def test_a_credential_that_others_could_read_or_swap_is_refused(tmp_path, spoil, remedy):
    (folder := tmp_path / "auth").mkdir(mode=0o700)
    (folder / "token").touch(mode=0o600)
    (folder / "token").write_text("\ufeffsecret\r\n")
    assert read_secret(folder, "token") == "secret"
    spoil(folder)
    with pytest.raises(InvalidInput, match=remedy):
        read_secret(folder, "token")
