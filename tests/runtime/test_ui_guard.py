"""The guard's rules, in front of an app that takes everything."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from subsched_dagster.errors import InvalidInput
from subsched_dagster.runtime.ui_guard import Guard
from subsched_dagster.runtime.ui_hosts import listed_hosts

HOST, LISTED = "127.0.0.1:3000", "subsched.example.com"
OWN, OTHER = f"http://{HOST}", "http://127.0.0.1:8000"
READ, MUTATION = "/graphql?query={version}", "/graphql?query=mutation{reloadWorkspace{__typename}}"


async def obedient(scope, receive, send):
    if scope["type"] == "websocket":
        await (socket := WebSocket(scope, receive, send)).accept()
        await socket.send_text("obeyed")
        await socket.close()
    else:
        await PlainTextResponse("obeyed", headers={"Content-Security-Policy": "base-uri 'none'"})(scope, receive, send)


@pytest.fixture
def client():
    return TestClient(Guard(obedient, {LISTED}), base_url=OWN)


def fetched(site, mode, destination):
    return {"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode, "Sec-Fetch-Dest": destination}


LINK = fetched("cross-site", "navigate", "document") | {"Referer": f"{OTHER}/"}
OWN_PAGES = {
    "a script": {},
    "the UI": {"Origin": OWN, "Referer": f"{OWN}/runs", **fetched("same-origin", "cors", "empty")},
    "an old browser": {"Referer": f"{OWN}/runs"},
    "localhost": {"Host": "LocalHost:3000", "Origin": "http://localhost:3000"},
    "IPv6": {"Host": "[::1]:3000", "Origin": "http://[::1]:3000"},
    "a tunnel from another port": {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
    "a TLS proxy": {"Host": LISTED, "Origin": f"https://{LISTED}", "X-Forwarded-Proto": "https"},
    "a silent TLS proxy": {"Host": f"{LISTED}:443", "Origin": f"https://{LISTED}"},
    "a listed name without TLS": {"Host": f"{LISTED}:3000", "Origin": f"http://{LISTED}:3000"},
}
FOREIGN_PAGES = {
    "another site": {"Origin": "https://other.example.com"},
    "another port": {"Origin": OTHER},
    "no port": {"Origin": "http://127.0.0.1"},
    "another scheme": {"Origin": f"https://{HOST}"},
    "another loopback name": {"Origin": "http://localhost:3000"},
    "null": {"Origin": "null"},
    "empty": {"Origin": ""},
    "a longer name": {"Host": LISTED, "Origin": f"https://{LISTED}.other.example.com"},
    "a listed name's other port": {"Host": LISTED, "Origin": f"https://{LISTED}:8443"},
    "no TLS beside a TLS proxy": {"Host": LISTED, "Origin": f"http://{LISTED}", "X-Forwarded-Proto": "https"},
    "a forwarded host": {"Origin": "http://other.example.com", "X-Forwarded-Host": "other.example.com"},
    "a rebound name": {"Host": "other.example.com:3000", "Origin": "http://other.example.com:3000"},
    "a rebound name that claims a proxy": {"Host": "other.example.com", "X-Forwarded-Host": HOST},
    "an image": fetched("same-site", "no-cors", "image"),
    "a script tag": fetched("cross-site", "no-cors", "script"),
    "a frame": fetched("same-site", "navigate", "iframe"),
    "an object": fetched("cross-site", "navigate", "object"),
    "a prefetch": fetched("none", "navigate", "document") | {"Sec-Purpose": "prefetch"},
}


def each(cases):
    return pytest.mark.parametrize("headers", cases.values(), ids=cases)


@each(OWN_PAGES)
def test_its_own_pages_and_local_scripts_are_served(client, headers):
    assert client.get(READ, headers=headers).text == "obeyed"
    assert client.post(MUTATION, headers=headers).text == "obeyed"
    with client.websocket_connect(f"ws://{HOST}/graphql", headers=dict(headers)) as socket:
        assert socket.receive_text() == "obeyed"


@each(FOREIGN_PAGES)
def test_a_foreign_page_is_refused(client, headers):
    assert client.get("/runs", headers=headers).status_code == 403
    assert client.get(READ, headers=headers).status_code == 403
    assert client.post("/graphql", headers=headers).status_code == 403
    assert client.post("/report_asset_materialization/app/merge", headers=headers).status_code == 403
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(f"ws://{HOST}/graphql", headers=dict(headers)):
        pass


@each({"with Sec-Fetch": LINK, "without": {"Referer": f"{OTHER}/"}})
def test_a_link_from_elsewhere_opens_a_page_and_nothing_else(client, headers):
    assert client.get("/runs?query=mutation", headers=headers).text == "obeyed"
    assert client.post("/runs", headers=headers).status_code == 403
    assert client.get(READ, headers=headers).status_code == 403
    assert client.get("/notebook?path=planted.ipynb", headers=headers).status_code == 403


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    "address",
    [
        MUTATION,
        MUTATION.replace("?", "%0A?"),  # Starlette's routes match before a last line feed
        "/graphql?query=query A{version} mutation B{b}&operationName=B",
        "/graphql?query={version}&query=mutation{b}",
        "/graphql?%71uery=%EF%BB%BF%23 a comment%0A,%6Dutation{b}",
        pytest.param("/graphql?query=mutation" + "{b" * 2000 + "}" * 2000, id="too deep to parse"),
    ],
)
def test_a_mutation_needs_a_post(client, method, address):
    assert client.request(method, address).status_code == 405


def test_a_query_may_mention_a_mutation(client):
    assert client.get('/graphql?query=query mutation{a(b: "mutation{c}")}').text == "obeyed"


@pytest.mark.parametrize(
    "host", ["other.example.com", "127.0.0.1.example.com", "localhost.example.com", "a@localhost", "0.0.0.0:3000", ""]
)
def test_a_refused_host_is_told_the_setting(client, host):
    reply = client.get("/", headers={"Host": host})
    assert reply.status_code == 403
    assert "SUBSCHED_UI_HOSTS" in reply.text


@each({"served": {}, "refused": {"Origin": OTHER}})
def test_no_reply_may_be_framed(client, headers):
    reply = client.get("/", headers=headers)
    assert reply.headers["X-Frame-Options"] == "DENY"
    assert "frame-ancestors 'none'" in reply.headers.get_list("Content-Security-Policy")


def test_the_apps_own_policy_stays(client):
    assert "base-uri 'none'" in client.get("/").headers.get_list("Content-Security-Policy")


def test_hosts_are_read_as_people_type_them(monkeypatch):
    monkeypatch.setenv("SUBSCHED_UI_HOSTS", " A.example.com,https://b.example.com/, 10.0.0.5:3000 [fd00::5],")
    assert listed_hosts() == {"a.example.com", "b.example.com", "10.0.0.5", "[fd00::5]"}


@pytest.mark.parametrize("entry", ["*", "*.example.com", "example.com/ui", "fd00::5"])
def test_what_is_no_host_name_is_refused(monkeypatch, entry):
    monkeypatch.setenv("SUBSCHED_UI_HOSTS", entry)
    with pytest.raises(InvalidInput, match=r"SUBSCHED_UI_HOSTS: .* is not a host name"):
        listed_hosts()
