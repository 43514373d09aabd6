"""`subsched login`, with the real CLIs against stand-in login services, and with made-up tokens piped in."""

import json
import os
import signal
import stat
import subprocess
import sys

import pytest
from filelock import FileLock

from tests.rig.login_server import BROWSER_CODE, HOSTS, LONG_LIVED_TOKEN, REFRESH_TOKEN, USER_CODE, LoginServer
from tests.rig.model import codex_login
from tests.rig.site import until

FILES = {"claude": "oauth-token", "codex": "auth.json"}
LOGINS = {"claude": LONG_LIVED_TOKEN, "codex": json.dumps(codex_login())}
UNBUILT = "sha256:" + "0" * 64


def with_old_logins(site, image=UNBUILT, proxy_image=UNBUILT):
    for agent, name in FILES.items():
        (site.folder / agent).mkdir(mode=0o700)
        (site.folder / agent / name).touch(mode=0o600)
        (site.folder / agent / name).write_text("old")
    auth = {agent: str(site.folder / agent) for agent in FILES}
    site.configure(isolation={"backend": "container", "image": image, "proxy_image": proxy_image, "auth": auth})
    return site


def saved(folder, agent):
    """The folder's one file, which only its owner can read."""
    assert os.listdir(folder) == [FILES[agent]]
    path = folder / FILES[agent]
    assert (folder.lstat().st_mode, path.lstat().st_mode) == (stat.S_IFDIR | 0o700, stat.S_IFREG | 0o600)
    return path.read_text()


def assert_nothing_left(site, engine):
    assert engine.leftovers() == []
    assert list(site.project.folder.glob("login-*")) == []
    for path in site.home.path.rglob("*"):
        data = path.read_bytes() if path.is_file() else b""
        assert LONG_LIVED_TOKEN.encode() not in data
        assert REFRESH_TOKEN.encode() not in data


@pytest.fixture
def offline(site):
    return with_old_logins(site)


@pytest.fixture
def server(engine, site):
    server = LoginServer()
    engine.serve_https(*HOSTS, handler=server.handler)
    with_old_logins(site, engine.image, engine.proxy_image)
    return server


@pytest.fixture
def login(site):
    """Starts the command with a standard input that stays open, as a terminal's does."""
    started = []

    def start(*args):
        log = site.scratch / f"login-{len(started)}.out"
        with log.open("w") as out:
            argv = [sys.executable, "-m", "subsched_dagster", "login", *args]
            process = subprocess.Popen(argv, cwd=site.root, stdin=subprocess.PIPE, stdout=out, stderr=out)
        process.output = log.read_text
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdin.close()


def finish(process, typed=b"", code=0):
    process.communicate(typed.encode() if isinstance(typed, str) else typed, timeout=50)
    assert process.returncode == code, process.output()
    assert "Traceback" not in process.output()
    return process.output()


def wait_for(process, text):
    until(lambda: text in process.output() or process.poll() is not None)
    assert text in process.output()


def test_codex_logs_in_with_a_device_code(engine, server, site, login):
    process = login("codex")
    wait_for(process, USER_CODE)
    assert "https://auth.openai.com/codex/device" in process.output()
    assert "must first be enabled on your account" in process.output()
    assert saved(site.folder / "codex", "codex") == "old"
    server.approved.set()
    output = finish(process)
    auth = json.loads(saved(site.folder / "codex", "codex"))
    assert (auth["auth_mode"], auth["tokens"]["refresh_token"]) == ("chatgpt", REFRESH_TOKEN)
    assert REFRESH_TOKEN not in output
    assert auth["tokens"]["access_token"] not in output
    assert {request.host for request in server.requests} == {"auth.openai.com"}
    assert_nothing_left(site, engine)


def test_a_refused_device_login_keeps_the_old_one(engine, server, site, login):
    server.routes["/deviceauth/usercode"] = 404, {}
    output = finish(login("codex"), code=1)
    assert "device code login is not enabled" in output
    assert "subsched login codex --stdin" in output
    assert saved(site.folder / "codex", "codex") == "old"
    assert_nothing_left(site, engine)


def test_claude_trades_the_code_for_a_token_that_is_never_shown(engine, server, site, login):
    process = login("claude")
    wait_for(process, "Paste the code")
    (link,) = [line for line in process.output().splitlines() if line.startswith("https://")]
    assert link.count("https://claude.ai/oauth/authorize?") == 1
    output = finish(process, f"{BROWSER_CODE}\n  {BROWSER_CODE}#made-up-state \r\n")
    assert output.count("not the whole code") == 1
    assert saved(site.folder / "claude", "claude") == LONG_LIVED_TOKEN + "\n"
    assert "sk-ant" not in output
    assert "refused" not in output
    assert {request.host for request in server.requests} == {"platform.claude.com"}
    assert_nothing_left(site, engine)


@pytest.mark.parametrize(
    ("typed", "code", "message"), [("wrong#state\n", 1, "That code wasn't accepted"), ("", 2, "pass --stdin")]
)
def test_a_wrong_or_missing_code_keeps_the_old_token(engine, server, site, login, typed, code, message):
    assert message in finish(login("claude"), typed, code)
    assert saved(site.folder / "claude", "claude") == "old"
    assert_nothing_left(site, engine)


@pytest.mark.parametrize(("agent", "waiting"), [("claude", "Paste the code"), ("codex", USER_CODE)])
def test_ctrl_c_keeps_the_old_login(engine, server, site, login, agent, waiting):
    process = login(agent)
    wait_for(process, waiting)
    process.send_signal(signal.SIGINT)
    assert process.wait(50) == 130
    assert saved(site.folder / agent, agent) == "old"
    assert_nothing_left(site, engine)


def test_an_image_without_the_cli_is_named(engine, server, site, login):
    site.configure(isolation={"image": engine.derive("rm /usr/local/bin/claude")})
    assert "claude: not found" in finish(login("claude"), code=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_piped_token_may_come_from_windows(offline, login, encoding):
    output = finish(login("claude", "--stdin"), f"\r\n  {LONG_LIVED_TOKEN} \r\n".encode(encoding))
    assert saved(offline.folder / "claude", "claude") == LONG_LIVED_TOKEN + "\n"
    assert LONG_LIVED_TOKEN not in output


def test_a_key_beside_a_chatgpt_login_is_dropped(offline, login):
    auth = codex_login()
    piped = json.dumps(auth | {"OPENAI_API_KEY": "sk-made-up"}, indent=2).replace("\n", "\r\n")
    finish(login("codex", "--stdin"), piped.encode("utf-8-sig"))
    assert json.loads(saved(offline.folder / "codex", "codex")) == auth | {"OPENAI_API_KEY": None}


@pytest.mark.parametrize(
    ("agent", "piped", "message"),
    [
        ("claude", "sk-ant-api03-made-up", "an API key"),
        ("claude", "", "on one line"),
        ("claude", "sk-ant-oat01-made-up\nwrapped", "on one line"),
        ("claude", "made-up#state", "on one line"),
        pytest.param("claude", "made-up" * 10_000, "larger than", id="huge"),
        ("codex", '{"OPENAI_API_KEY": "sk-made-up"}', "an API key"),
        ("codex", "sk-proj-made-up", "an API key"),
        ("codex", '{"auth_mode": "apikey", "tokens": {"id_token": "made-up"}}', "an API key"),
        ("codex", '{"tokens": {"id_token": "made-up", "access_token": "made-up"}}', "no refresh_token"),
        ("codex", "{}", "not a ChatGPT login"),
        ("codex", '{"tokens": "made-up', "expected the auth.json"),
    ],
)
def test_only_a_subscription_is_accepted(offline, login, agent, piped, message):
    output = finish(login(agent, "--stdin"), piped, code=2)
    assert message in output
    assert "made-up" not in output
    assert saved(offline.folder / agent, agent) == "old"


def test_a_provider_with_no_folder_gets_the_default_one(offline, login):
    offline.configure(isolation={"auth": {"codex": None}})
    finish(login("codex", "--stdin"), LOGINS["codex"])
    auth = offline.project.settings.isolation.auth
    assert (auth.claude, auth.codex) == (offline.folder / "claude", offline.folder / "config/subsched/auth/codex")
    assert "dummy-refresh-0" in saved(auth.codex, "codex")


def test_codex_waits_for_a_refresh_to_end(offline, login):
    with FileLock(offline.home.lock("codex-login")):
        process = login("codex", "--stdin")
        with pytest.raises(subprocess.TimeoutExpired):
            process.communicate(LOGINS["codex"].encode(), timeout=5)
        assert saved(offline.folder / "codex", "codex") == "old"
    assert process.wait(50) == 0
    assert "dummy-refresh-0" in saved(offline.folder / "codex", "codex")


def test_a_link_is_refused_before_the_login_starts(offline):
    (offline.folder / "codex/auth.json").rename(offline.folder / "own.json")
    (offline.folder / "codex/auth.json").symlink_to(offline.folder / "own.json")
    assert "not a link" in offline.cli("login", "codex", code=2).err


def test_a_login_needs_the_container_backend(site):
    assert "subsched isolation setup" in site.cli("login", "claude", code=2).err
