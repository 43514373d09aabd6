"""examples/server/Caddyfile, with the real Caddy in front of the real UI."""

import json
import shutil
import ssl
import subprocess

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.rig.needs import missing
from tests.rig.site import free_port, until
from tests.server.conftest import EXAMPLE, listeners

NAME, PASSWORD = "operator", "made-up-password"
# Caddy's own authority signs the certificate, and nothing outside the test's folder changes.
LOCAL = """{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
}
"""


@pytest.fixture
def proxy(service, tmp_path):
    """Its address, and a TLS context that trusts it."""
    if not (caddy := shutil.which("caddy")):
        missing("no caddy on PATH")
    (folder := tmp_path / "proxy").mkdir()
    port, shipped = free_port(), (EXAMPLE / "Caddyfile").read_text()
    site = shipped.replace(":3000", f":{service.port}").replace("subsched.example.com", f"localhost:{port}")
    (folder / "Caddyfile").write_text(LOCAL + site)
    hashed = subprocess.check_output([caddy, "hash-password"], input=PASSWORD + "\n", text=True)
    (folder / "subsched.users").write_text(f"{NAME} {hashed}")
    with subprocess.Popen([caddy, "run"], cwd=folder, env={"HOME": str(folder)}) as process:
        try:
            until(lambda: listeners(port) and list(folder.rglob("localhost.crt")))
            yield f"localhost:{port}", ssl.create_default_context(cafile=next(folder.rglob("root.crt")))
        finally:
            process.terminate()


def test_only_a_person_with_the_password_reaches_the_ui(proxy):
    address, trust = proxy

    def ask(auth, origin=f"https://{address}"):
        query = {"query": "{ repositoriesOrError { ... on RepositoryConnection { nodes { jobs { name } } } } }"}
        options = {"auth": auth, "headers": {"Origin": origin}, "verify": trust, "trust_env": False, "timeout": 60}
        return httpx.post(f"https://{address}/graphql", json=query, **options)

    def subscribe(login):
        return connect(f"wss://{login}{address}/graphql", ssl=trust, subprotocols=["graphql-ws"], proxy=None)

    assert (ask(None).status_code, ask((NAME, "wrong")).status_code) == (401, 401)
    until(lambda: "app__pass" in ask((NAME, PASSWORD)).text)
    assert ask((NAME, PASSWORD), origin="https://other.example.com").status_code == 403
    assert "<html" in httpx.get(f"https://{address}", auth=(NAME, PASSWORD), verify=trust, trust_env=False).text

    with pytest.raises(InvalidStatus, match="401"):
        subscribe("")
    with subscribe(f"{NAME}:{PASSWORD}@") as socket:
        socket.send(json.dumps({"type": "connection_init"}))
        assert json.loads(socket.recv())["type"] == "connection_ack"
