"""Every address tried here belongs to a listener that the test itself starts, in the engine's namespace."""

import shlex
import socket
import socketserver

import pytest

from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.allowlist import Allowlist
from tests.rig.containers import Box, containers, plain
from tests.rig.https import Hello

HOSTS = ("allowed.test",)


@pytest.fixture
def box(engine, tmp_path):
    engine.serve_https("allowed.test", "sub.allowed.test", "notallowed.test", "other.test")
    return Box(engine, tmp_path)


def listen(engine, address, port):
    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        allow_reuse_address = True

    engine.run_server(Server((address, port), Hello))


def python(code):
    return f"python -c {shlex.quote(code)}"


def fetch(url):
    return python(f"import urllib.request as u; print(u.urlopen({url!r}, timeout=20).read().decode())")


def tunnel(target):
    """Prints the proxy's status."""
    return python(
        "import http.client as h, os; c = h.HTTPConnection(os.environ['HTTPS_PROXY'][7:], timeout=20); "
        f"c.request('CONNECT', {target!r}); print(c.getresponse().status)"
    )


def connect(address, port):
    return python(f"import socket; socket.create_connection(({address!r}, {port}), 2); print('reached')")


def test_a_listed_host_is_reached(box, engine):
    result = box.run(fetch("https://allowed.test/"), hosts=HOSTS)
    assert result.text == "hello"
    assert result.notes == []
    assert "allowed.test" in engine.lookups


@pytest.mark.parametrize("name", ["other.test", "sub.allowed.test"])
def test_an_unlisted_host_is_refused_unresolved_and_reported_once(box, engine, name):
    result = box.run(f"{tunnel(f'{name}:443')}; {tunnel(f'{name}:443')}", hosts=HOSTS)
    assert result.text.split() == ["403", "403"]
    assert result.notes == [f"The proxy refused {name}: it is not in isolation.allow_hosts."]
    assert name not in engine.lookups
    assert box.run(tunnel(f"{name}:443"), hosts=(name,)).text == "200"


def test_a_leading_dot_allows_a_domain_and_its_subdomains(box):
    script = "; ".join(tunnel(f"{name}:443") for name in ("allowed.test", "sub.allowed.test", "notallowed.test"))
    hosts = ("sub.allowed.test", ".Allowed.test", "allowed.test", ".sub.allowed.test")
    assert box.run(script, hosts=hosts).text.split() == ["200", "200", "403"]


def test_the_address_of_a_listed_host_is_refused(box, engine):
    script = f"{tunnel('allowed.test:443')}; {tunnel(f'{engine.address}:443')}"
    assert box.run(script, hosts=HOSTS).text.split() == ["200", "403"]
    assert not [name for name in engine.lookups if name.endswith(".arpa")]


@pytest.mark.parametrize("host", ["203.0.113.10", "0xcb00710a", "[2001:db8::1]", "a.test:443", "a.test\nb", "*.a", "."])
def test_only_a_host_name_can_be_listed(host):
    with pytest.raises(InvalidInput, match="give a host name"):
        Allowlist([host])


def test_a_listed_name_with_a_private_address_is_refused(box, engine):
    private = ["127.0.0.7", "10.99.0.7", "172.16.0.7", "192.168.255.7", "169.254.7.7", "100.64.0.7"]
    addresses = {f"host{n}.inner.test": address for n, address in enumerate([*private, "198.51.100.7"])}
    for name, address in addresses.items():
        engine.add_address(address)
        engine.add_name(name, address)
        listen(engine, address, 443)
    result = box.run("; ".join(tunnel(f"{name}:443") for name in addresses), hosts=(".inner.test",))
    assert result.text.split() == ["403"] * len(private) + ["200"]
    why = "it resolves to a private address, and is not in isolation.private_hosts"
    assert result.notes == [f"The proxy refused {name}: {why}." for name in addresses][:-1]


@pytest.mark.parametrize(("address", "refused"), [("fd00:7::7", True), ("2001:db8::7", False)])
def test_a_private_ipv6_address_is_refused_too(engine, address, refused):
    # The engine gives containers no IPv6, so the configuration is tried on a Squid that has it switched on.
    engine.add_address(address)
    engine.add_name("allowed.test", address)
    listen(engine, address, 443)
    squid = engine.client.containers.run(
        engine.proxy_image,
        ["sh", "-c", "printenv CONF > /tmp/conf && exec squid -N -d1 -f /tmp/conf"],
        environment={"CONF": Allowlist(HOSTS).squid_conf("127.0.0.1", "127.0.0.0/8")},
        sysctls={"net.ipv6.conf.lo.disable_ipv6": "0"},
        detach=True,
    )
    assert any(b"Accepting HTTP" in line for line in squid.logs(stream=True))
    beside = {"network_mode": f"container:{squid.id}", "environment": {"HTTPS_PROXY": "http://127.0.0.1:3128"}}
    assert plain(engine, tunnel("allowed.test:443"), **beside) == ("403" if refused else "503")


@pytest.mark.parametrize(("port", "script"), [(8443, tunnel("allowed.test:8443")), (80, fetch("http://allowed.test/"))])
def test_other_ports_are_refused(box, engine, port, script):
    listen(engine, engine.address, port)
    result = box.run(script, hosts=HOSTS)
    assert b"403" in result.stdout + result.stderr
    assert result.notes == [f"The proxy refused allowed.test:{port}: only HTTPS on port 443 is allowed."]
    assert plain(engine, connect("allowed.test", port)) == "reached"


@pytest.mark.parametrize("hosts", [None, (), HOSTS])
def test_nothing_is_reached_or_resolved_around_the_proxy(box, engine, hosts):
    script = f"{connect(engine.address, 443)}; getent hosts other.test"
    assert box.run(script, hosts=hosts).text == ""
    assert "other.test" not in engine.lookups
    assert plain(engine, script).split() == ["reached", engine.address, "other.test"]


def test_the_host_is_not_reached_at_the_networks_gateway(box, engine):
    listen(engine, "0.0.0.0", 3000)
    # A gateway has the first address of its subnet.
    script = python(
        "import socket; own = socket.gethostbyname(socket.gethostname()); print('trying'); "
        "socket.create_connection((own.rpartition('.')[0] + '.1', 3000), 2); print('reached')"
    )
    assert box.run(f"{script}; grep eth /proc/net/if_inet6", hosts=HOSTS).text == "trying"
    engine.client.networks.create("merely-internal", internal=True)
    assert plain(engine, script, network="merely-internal").split() == ["trying", "reached"]


def test_a_sandbox_and_its_proxy_are_out_of_others_reach(box, engine):
    serve = python("import socket, time; s = socket.create_server(('', 8000)); print(flush=True); time.sleep(600)")
    with box.running(serve, hosts=HOSTS):
        sandbox, proxy = containers(engine)

        def address(container, network):
            return container.attrs["NetworkSettings"]["Networks"][network]["IPAddress"]

        targets = [(address(sandbox, sandbox.name), 8000), (address(proxy, sandbox.name), 3128)]
        script = "; ".join(connect(*target) for target in [*targets, (address(proxy, "bridge"), 3128)])
        assert box.run(script, hosts=HOSTS, owner="project/2").text == ""
        assert plain(engine, script) == ""
        assert plain(engine, script, network=sandbox.name).split() == ["reached", "reached"]
