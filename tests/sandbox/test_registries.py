"""Private registries and hosts, and an upstream proxy. Each address belongs to a listener of the test's own."""

import base64
import hashlib
import select
import socket
import socketserver
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.rig.containers import Box, containers
from tests.rig.gitea.server import GiteaServer
from tests.rig.https import Hello
from tests.rig.registry import leftpad_tarball, leftpad_wheel
from tests.sandbox.test_container_network import fetch, listen, python, tunnel

PASSWORD, PRIVATE = 'made up p%40ss"word', "10.99.0.8"


@pytest.fixture
def password_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("auth") / "registry").touch(mode=0o600)
    path.write_text(f"\ufeff{PASSWORD}\r\n")
    return path


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()


def publish(server, token):
    """Put leftpad in the registries of a private organisation."""
    server.api("POST", "/orgs", "ci", username="acme", visibility="private")
    packages, wheel, tarball = f"{server.url}/api/packages/acme", leftpad_wheel(), leftpad_tarball()
    fields = {"name": "leftpad", "version": "1.0", "sha256_digest": hashlib.sha256(wheel).hexdigest()}
    dist = {"integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()}
    package = {
        "name": "leftpad",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {"name": "leftpad", "version": "1.0.0", "dist": dist}},
        "_attachments": {"leftpad-1.0.0.tgz": {"data": base64.b64encode(tarball).decode()}},
    }
    with httpx.Client(auth=("ci", token), trust_env=False) as http:
        files = {"content": ("leftpad-1.0-py3-none-any.whl", wheel)}
        http.post(f"{packages}/pypi", data=fields, files=files).raise_for_status()
        http.put(f"{packages}/npm/leftpad", json=package).raise_for_status()
    assert httpx.get(f"{packages}/npm/leftpad", trust_env=False).status_code == 401


def test_pip_and_npm_install_from_a_private_gitea_and_nothing_else_has_its_password(contained, engine, password_file):
    engine.add_address(PRIVATE)
    engine.add_name("git.corp.test", PRIVATE)
    with GiteaServer(PRIVATE, "git.corp.test") as server:
        publish(server, token := server.token("ci"))
        password_file.write_text(token)
        host = server.url.replace(f"http://{PRIVATE}", "git.corp.test")
        url = f"http://{host}/api/packages/acme"
        setup = [
            f"pip install --user --trusted-host {host} --index-url {url}/pypi/simple leftpad",
            f"npm install --no-save --no-audit --registry {url}/npm/ leftpad",
            "sh -c 'env; cat /proc/*/environ /proc/*/cmdline > /cache/seen; true'",
        ]
        contained.configure(
            verification={"setup": setup, "commands": ["python -c 'import leftpad'", "node -e 'require(\"leftpad\")'"]},
            isolation={
                "private_hosts": [host],
                "registries": [{"url": url, "username": "ci", "password_file": str(password_file)}],
            },
        )
        contained.contained_agent(f"{fetch(f'{url}/npm/leftpad')} 2>&1 | tail -n 1 > asked.txt; cp /cache/seen .ai/")
        contained.allow_tasks("a")
        assert contained.drain() == {"a": "COMPLETE"}
    assert "401" in contained.delivered("asked.txt")
    kept = b"".join(path.read_bytes() for path in contained.home.path.rglob("*") if path.is_file())
    assert b"HTTPS_PROXY=" in kept
    assert token.encode() not in kept
    assert base64.b64encode(f"ci:{token}".encode()) not in kept


def test_over_https_the_password_goes_only_with_a_setups_downloads_from_the_registry(engine, tmp_path, password_file):
    seen = {}

    class Recording(Hello):
        def do_GET(self):
            seen[f"{self.command} {self.headers['host']}{self.path}"] = self.headers["authorization"]
            super().do_GET()

        do_PUT = do_GET

    engine.serve_https("packages.test", "other.test", handler=Recording)
    registry = {"url": "https://packages.test/acme/", "username": "ci", "password_file": password_file}
    box = Box(engine, tmp_path, registries=[registry])
    paths = ("acme/a", "acme2/a", "acme/%2e%2e/admin")
    script = [fetch(f"https://packages.test/{path}") for path in paths]
    script += [
        "node -e \"require('npm-registry-fetch')('https://packages.test/acme/npm',{proxy:process.env.HTTPS_PROXY})\"",
        python("import urllib.request as u; u.urlopen(u.Request('https://packages.test/acme/a', b'', method='PUT'))"),
        fetch("https://other.test/acme/a"),
        fetch("https://unlisted.test/"),
    ]
    env = {"NODE_PATH": "/usr/share/nodejs:/usr/share/nodejs/npm/node_modules"}
    result = box.run("; ".join(script), hosts=("other.test",), installs=True, env=env)
    assert result.text.split() == ["hello"] * 4
    assert result.notes == ["The proxy refused unlisted.test: it is not in isolation.allow_hosts."]
    assert len(seen) == 6
    assert {request: header for request, header in seen.items() if header} == {
        "GET packages.test/acme/a": basic("ci"),
        "GET packages.test/acme/npm": basic("ci"),
    }
    assert box.run(fetch("https://packages.test/acme/b"), hosts=("packages.test",)).text == "hello"
    assert seen["GET packages.test/acme/b"] is None
    with box.running(hosts=(), installs=True):
        assert not any(
            basic("ci")[6:] in str(each.attrs) or "made up" in str(each.attrs) for each in containers(engine)
        )


def test_the_password_is_not_sent_to_a_server_whose_certificate_is_not_trusted(
    engine, tmp_path, password_file, monkeypatch
):
    engine.serve_https("packages.test")
    box = Box(engine, tmp_path, registries=[{"url": "https://packages.test", "password_file": password_file}])
    password_file.write_text("made-up-token")
    assert box.run(fetch("https://packages.test/a"), hosts=(), installs=True).text == "hello"
    engine.add_name("impostor.test")
    engine._https._sites["impostor.test"] = engine._https._sites["packages.test"]
    box = Box(engine, tmp_path, registries=[{"url": "https://impostor.test", "password_file": password_file}])
    assert b"503" in box.run(fetch("https://impostor.test/a"), hosts=(), installs=True).stderr


def test_only_a_named_private_host_is_reached_at_its_port_and_never_a_link_local_one(engine, tmp_path):
    for name, address in (("git.corp.test", PRIVATE), ("link.corp.test", "169.254.7.8")):
        engine.add_address(address)
        engine.add_name(name, address)
        listen(engine, address, 3000)
    engine.add_name("db.corp.test", PRIVATE)
    box = Box(engine, tmp_path, private_hosts=["git.corp.test:3000", "link.corp.test:3000"])
    targets = ("git.corp.test:3000", "git.corp.test:22", "db.corp.test:443", "link.corp.test:3000")
    result = box.run("; ".join(map(tunnel, targets)), hosts=(".corp.test",))
    assert result.text.split() == ["200", "403", "403", "403"]
    reasons = ("its allowed port is 3000", "not in isolation.private_hosts", "never allowed")
    assert all(reason in note for reason, note in zip(reasons, result.notes, strict=True))


def test_an_upstream_proxy_gets_its_password_and_only_what_is_allowed(engine, tmp_path, password_file):
    asked = []

    class Upstream(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["proxy-authorization"]))
            with socket.create_connection((engine.address, 443)) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

        def log_message(self, *_):
            pass

    engine.add_address(PRIVATE)
    server = socketserver.ThreadingTCPServer((PRIVATE, 0), Upstream)
    server.daemon_threads = True
    engine._https.add(("outside.test", "packages.test"), Hello)  # names that only the upstream proxy knows
    login = {"username": "me", "password_file": password_file}
    upstream = {"url": f"http://{PRIVATE}:{engine.run_server(server).server_address[1]}", **login}
    box = Box(engine, tmp_path, upstream_proxy=upstream, registries=[{"url": "https://packages.test/", **login}])
    script = "; ".join(fetch(f"https://{name}.test/") for name in ("outside", "packages", "unlisted"))
    result = box.run(f"{script}; env", hosts=("outside.test",), installs=True)
    assert result.text.split()[:2] == ["hello", "hello"]
    assert asked == [("outside.test:443", basic("me")), ("packages.test:443", basic("me"))]
    assert "made up" not in result.text
