"""`--login`: one-time links, and sessions that can be revoked."""

import json
import re

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from subsched_dagster.runtime.sessions import Sessions
from tests.rig.board import serving_board
from tests.rig.scripts import later


@pytest.fixture
def board(site):
    site.allow_tasks({"id": "a", "description": "A secret plan"})
    with serving_board(site.home, login=True) as board:
        Sessions(site.home).note_origin(board.url.removesuffix("/board/"))
        yield board


def new_link(site):
    return re.search(r"http\S+", site.cli("sessions", "link").out)[0]


def socket_to(board):
    cookies = "; ".join(f"{name}={value}" for name, value in board.http.cookies.items())
    address = board.url.replace("http", "ws").replace("/board/", "/graphql")
    return connect(address, additional_headers={"Cookie": cookies}, proxy=None)


@pytest.mark.parametrize(
    "path", ["/board/", "/board/changes", "/board/projects/app/pause", "/", "/graphql", "/board/static/../../runs"]
)
def test_nothing_answers_without_a_session(site, board, path):
    for method in ("GET", "POST"):
        reply = board.http.request(method, httpx.URL(board.url).copy_with(raw_path=path.encode()))
        assert reply.status_code == 401
        assert "subsched sessions link" in reply.text
        assert "secret" not in reply.text


def test_a_link_signs_one_browser_in_to_both_uis(site, board):
    link = new_link(site)
    board.http.head(link)
    signed_in = board.http.get(link)
    assert "A secret plan" in signed_in.text
    assert "HttpOnly" in signed_in.history[0].headers["set-cookie"]
    assert board.text("../runs") == "Beside the board"
    assert "used up" in httpx.get(link, trust_env=False).text
    stored = "".join(f"{path.name}{path.read_text()}" for path in (site.home.path / "sessions").iterdir())
    assert not any(secret in stored for secret in board.http.cookies.values())


def test_links_and_sessions_expire(site, board):
    link = new_link(site)
    with later(hours=1):
        assert board.http.get(link).status_code == 401
    board.http.get(new_link(site))
    assert Sessions(site.home).listed()
    with later(hours=31 * 24):
        assert not Sessions(site.home).find(*board.http.cookies.values())


def test_a_revoked_session_loses_its_pages_its_stream_and_its_socket(site, board):
    with pytest.raises(InvalidStatus):
        socket_to(board)
    board.http.get(new_link(site))
    (session,) = json.loads(site.cli("sessions", "--json").out)["sessions"]
    with socket_to(board) as socket, board.http.stream("GET", "changes") as stream:
        socket.send("before")
        assert socket.recv() == "before"
        site.cli("sessions", "revoke", session["id"])
        assert "signed out" in stream.read().decode()
        socket.send("after")
        with pytest.raises(ConnectionClosed):
            socket.recv()
    assert board.http.get("").status_code == 401


def test_revoking_all_takes_the_unused_links_too(site, board):
    unused = new_link(site)
    board.http.get(new_link(site))
    assert "Ended 1 session" in site.cli("sessions", "revoke", "--all").out
    assert board.http.get(unused).status_code == 401


def test_it_answers_at_any_address_but_no_unlisted_name_and_its_cookie_is_secure_behind_tls(site, board):
    assert board.http.get("", headers={"Host": "192.168.1.5:3000"}).status_code == 401
    assert board.http.get("", headers={"Host": "elsewhere.invalid"}).status_code == 403
    reply = httpx.get(new_link(site), headers={"X-Forwarded-Proto": "https"}, trust_env=False)
    assert "Secure" in reply.headers["set-cookie"]


def test_the_link_is_a_qr_code_too(site):
    printed = site.cli("sessions", "link", "--url", "https://Box.example.com/board/").out
    assert "https://box.example.com/board/sign-in?code=" in printed
    assert printed.count("█") > 100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *((f"{command} --host 0.0.0.0", "--login") for command in ("up", "serve", "dashboard", "demo")),
        ("up --url https://box.example.com", "add --login"),
        ("up --login --url box.example.com/x", "such as https://"),
        ("sessions revoke", "or give --all"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(site, words, cause):
    assert cause in site.cli(*words.split(), code=2).err
    assert site.daemon_pid is None
