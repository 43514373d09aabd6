"""Services, with real PostgreSQL and Redis."""

import shlex
import time

import pytest

from subsched_dagster.config.verification import Service
from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import services
from subsched_dagster.sandbox.base import Ending
from tests.rig.containers import Box, plain
from tests.rig.site import until
from tests.sandbox.test_container_network import HOSTS, connect, fetch, python

DB = {"image": "postgres:17", "env": {"POSTGRES_HOST_AUTH_METHOD": "trust"}, "ready": "pg_isready"}
REDIS = {"cache": Service(image="redis:7", command="redis-server --protected-mode no", ready="redis-cli ping")}
CLIENTS = """import socket, struct, sys

def count(host):
    with socket.create_connection((host, 6379)) as redis:
        redis.sendall(b"INCR visits\\r\\n")
        return int(redis.recv(99)[1:])

def ask(host, sql):
    with socket.create_connection((host, 5432)) as db, db.makefile("rb") as replies:
        hello, query = b"\\0\\3\\0\\0user\\0postgres\\0\\0", sql.encode() + b"\\0"
        db.sendall(struct.pack(">I", len(hello) + 4) + hello + b"Q" + struct.pack(">I", len(query) + 4) + query)
        while (head := struct.unpack(">cI", replies.read(5)))[0] != b"C":
            body = replies.read(head[1] - 4)
            assert head[0] != b"E", body

exec(sys.argv[1])
"""


@pytest.fixture
def box(engine, tmp_path):
    return Box(engine, tmp_path)


def client(code):
    return f"python clients.py {shlex.quote(code)}"


def test_the_agent_and_each_gate_get_fresh_services_that_last_through_its_commands(contained, engine):
    create, use = 'ask("db", "CREATE TABLE t ()")', 'ask("localhost", "TABLE t")'
    contained.commit({"clients.py": CLIENTS})
    contained.contained_agent(client(f'{create}; print(count("cache"))') + " > seen.txt")
    commands = [client(f'{create}; assert count("localhost") == 1'), client(f'{use}; assert count("cache") == 2')]
    contained.configure(verification={"services": {"db": DB, "cache": {"image": "redis:7"}}, "commands": commands})
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "COMPLETE"}
    assert contained.delivered("seen.txt") == "1"
    assert "writable root" not in "".join(contained.log)
    assert engine.leftovers() == []
    assert engine.client.volumes.list() == []


def test_a_service_is_hardened_has_no_way_out_and_is_out_of_reach(box, engine):
    engine.serve_https(*HOSTS)
    with box.running(f"{fetch('https://allowed.test/')}; sleep 600", hosts=HOSTS, services=REDIS) as agent:
        by_role = {each.name.rpartition("-")[2]: each for each in engine.client.containers.list()}
        networks = {role: by_role[role].attrs["NetworkSettings"]["Networks"] for role in ("services", "proxy")}
        ((network, own),) = networks["services"].items()
        proxy = networks["proxy"][network]["IPAddress"]

        def inside(script):
            return by_role["cache"].exec_run(["sh", "-c", script], stderr=False).output.decode().split()

        assert inside("id -u; awk '/CapBnd|NoNewPrivs/ { print $2 }' /proc/1/status") == ["65534", "0" * 16, "1"]
        assert inside("touch /var/tmp/x || echo read-only; ls /workspace") == ["read-only"]
        assert inside(connect(engine.address, 443)) == []
        through = f"c = h.HTTPConnection('{proxy}', 3128); c.request('CONNECT', 'allowed.test:443')"
        assert inside(python(f"import http.client as h; {through}; print(c.getresponse().status)")) == ["403"]
        reach = connect(own["IPAddress"], 6379)
        assert plain(engine, reach) == ""
        assert box.run(f"{reach}; {connect('localhost', 6379)}", hosts=HOSTS, owner="project/2").text == ""
        assert plain(engine, reach, network=network) == "reached"
    assert agent.result().text == "hello"
    assert agent.result().notes[1:] == []


def test_an_image_that_must_start_as_root_gets_only_what_that_takes(box, engine):
    start = "sh -c 'mkdir /srv/own && chown 7 /srv/own && exec setpriv --reuid 7 python -m http.server 8000'"
    image = engine.derive(changes="USER root")
    script = f"{connect('web', 8000)}; sleep 600"
    with box.running(script, services={"web": Service(image=image, command=start)}) as command:
        (web,) = [each for each in engine.client.containers.list() if each.name.endswith("-web")]
        assert web.exec_run(["grep", "CapBnd", "/proc/1/status"]).output.split()[1] == b"00000000000000cb"
    assert command.result().text == "reached"
    assert "writable root" in command.result().notes[0]


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ({"image": "postgres:17"}, r"services.db \(postgres:17\) exited with 1 .* Set POSTGRES_PASSWORD"),
        ({"image": "redis:7", "ready": "redis-cli-gone"}, "cannot run its `ready` command"),
        ({"image": "redis:7", "ready": "sleep 600"}, "failed `sleep 600` for"),
        ({"image": "redis:0"}, r"no image redis:0 \(verification.services.db\)"),
    ],
)
def test_a_service_that_does_not_start_is_an_outage_with_its_cause(box, engine, monkeypatch, service, said):
    if service.get("ready") == "sleep 600":
        monkeypatch.setattr(services, "START_SECONDS", 5)
    with pytest.raises(Outage, match=said):
        box.run("true", services={"db": Service(**service)})
    assert engine.leftovers() == []


def test_a_stop_ends_the_wait_for_a_service(box, engine):
    stop_at, slow = time.monotonic() + 2, {"cache": Service(image="redis:7", ready="false")}
    result = box.run("sleep 600", services=slow, listen={"should_stop": lambda: time.monotonic() > stop_at})
    assert result.exit.ending is Ending.STOPPED
    assert engine.leftovers() == []


def test_services_are_gone_after_a_kill(contained, engine):
    contained.configure(verification={"services": {"cache": {"image": "redis:7"}}, "commands": ["sleep 600"]})
    verifying = contained.start("verify", "--allow-native")
    until(lambda: len(engine.running("subsched.owner")) == 3)
    verifying.kill()
    verifying.wait()
    until(lambda: engine.leftovers() == [])
    assert engine.client.volumes.list() == []
