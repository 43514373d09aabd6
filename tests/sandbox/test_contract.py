"""What every sandbox that isolates must do, on Docker and on Kubernetes."""

import random
import time

import pytest

from subsched_dagster.config.verification import Service
from subsched_dagster.errors import InvalidInput, Outage, SubschedError
from subsched_dagster.sandbox.base import Credential, Ending, Exit, Listener
from tests.rig.cluster.pod_box import PodBox
from tests.rig.containers import Box
from tests.sandbox.test_container_network import HOSTS, connect, fetch, python, tunnel
from tests.sandbox.test_services import DB

LIMITS = {"cpus": 1, "memory": "256m", "tmpfs_size": "32m"}
FILL_THE_BUFFERS = """
import os, select
sent = 0
while select.select([], [1], [], 0.5)[1]:
    sent += os.write(1, bytes(4096))
open("sent", "w").write(str(sent))
"""


@pytest.fixture(params=["engine", "cluster"])
def backend(request, engine):
    return request.getfixturevalue(request.param)


@pytest.fixture
def box(backend, engine, tmp_path, monkeypatch):
    engine.serve_https(*HOSTS, "other.test")
    return Box(engine, tmp_path, **LIMITS) if backend is engine else PodBox(backend, monkeypatch, **LIMITS)


def test_a_command_runs_in_its_workspace_and_leaves_nothing(box):
    result = box.run('pwd; echo "$WORD" >&2; echo made > file; exit 3', env={"WORD": "a b"})
    assert result.exit == Exit(Ending.EXITED, 3)
    assert result.stdout == b"/workspace\n"
    assert result.stderr == b"a b\n"
    assert (box.workspace / "file").read_text() == "made\n"
    assert box.leftovers() == []


@pytest.mark.parametrize(
    ("script", "code"),
    [(("no-such-program",), 127), ("kill -9 $$", 137), ("kill -9 $PPID; sleep 600", 137), ("sleep 600 &", 0)],
)
def test_exit_codes(box, script, code):
    assert box.run(script).exit == Exit(Ending.EXITED, code)


def test_big_binary_stdin_comes_back_whole(box):
    data = b"\x10\x11" + random.randbytes(20_000_000) + b"\0"  # it begins with Docker's detach keys
    result = box.run(("cat",), stdin=data, credentials=(Credential("TOKEN", "made-up"),))
    assert result.exit.ok
    assert result.stdout == data


def test_stdin_need_not_be_read(box):
    assert box.run("echo done", stdin=bytes(20_000_000)).text == "done"


def test_a_listener_that_stalls_past_the_exit_loses_nothing(box):
    sizes = []

    def stall_once(data):
        time.sleep(0 if sizes else 7)
        sizes.append(len(data))

    assert box.run(("python", "-c", FILL_THE_BUFFERS), listen={"stdout": stall_once}).exit.ok
    assert sum(sizes) == int((box.workspace / "sent").read_text())


@pytest.mark.parametrize("rest", ["sleep 600", "yes"])
def test_a_timeout_ends_a_command_and_keeps_its_output(box, rest):
    result = box.run(f"trap '' TERM; echo begun >&2; {rest}", timeout=2, listen={"stdout": lambda _: time.sleep(0.01)})
    assert result.exit == Exit(Ending.TIMED_OUT)
    assert result.stderr == b"begun\n"
    assert box.leftovers() == []


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_exception_passes_through_after_the_removal(box, error):
    def interrupt(_):
        raise error

    with pytest.raises(error):
        box.run("yes", hosts=HOSTS, listen={"stdout": interrupt})
    assert box.leftovers() == []


def test_only_the_command_sees_the_credential(box):
    secret = r" made-up $ecret \n 'x' "
    script = 'printf "%s|%s|" "$TOKEN" "$(cat)" > seen; echo up; sleep 600'
    with box.running(script, stdin=b"prompt", credentials=(Credential("TOKEN", secret),)):
        shown = box.described()
    assert (box.workspace / "seen").read_text() == f"{secret}|prompt|"
    assert "project/1" in shown  # the control
    assert "made-up" not in shown


def test_a_credential_of_two_lines_is_refused(box):
    with pytest.raises(InvalidInput, match="single line"):
        box.run("true", credentials=(Credential("TOKEN", "one\ntwo"),))


def test_programs_run_from_home_and_tmp(box):
    assert box.run("for folder in ~ /tmp; do cp /bin/echo $folder && $folder/echo ran; done").text == "ran\nran"


def test_a_review_may_write_only_its_own_folder(box):
    (box.workspace / ".ai/reviews").mkdir(parents=True)
    box.run("touch .ai/reviews/report; touch .ai/other; touch code", read_only=True, writable=(".ai/reviews",))
    assert [path.name for path in box.workspace.rglob("*") if path.is_file()] == ["report"]


@pytest.mark.parametrize("link", [".ai", ".ai/reviews"])
def test_a_link_is_never_mounted_as_that_folder(box, tmp_path_factory, link):
    ((outside := tmp_path_factory.mktemp("outside")) / "reviews").mkdir()
    (box.workspace / link).parent.mkdir(exist_ok=True)
    (box.workspace / link).symlink_to(outside)
    with pytest.raises(SubschedError, match="not a plain folder"):
        box.run("touch .ai/reviews/report", read_only=True, writable=(".ai/reviews",))


def test_arguments_and_variables_stay_text(box):
    text = "a 'b' \"c\" $(echo d) $$ `e` \\ é\n$(HOME)"
    result = box.run(("sh", "-c", 'printf "%s|%s" "$1" "$WORD"', "sh", text), env={"WORD": text})
    assert result.stdout.decode() == f"{text}|{text}"


def test_a_command_is_restricted_and_has_only_its_own_folders(box):
    (cache := box.workspace.with_name(f"{box.workspace.name}-cache")).mkdir()
    (brief := box.workspace.with_name(f"{box.workspace.name}-brief")).write_text("brief\n")
    script = """awk '$2 == "/" { print substr($4, 1, 2) }' /proc/mounts
        awk '/CapBnd|NoNewPrivs|Seccomp:/ { print $2 }' /proc/self/status
        cat /sys/fs/cgroup/memory.max 2>/dev/null || cat /sys/fs/cgroup/memory/memory.limit_in_bytes
        cat /opt/brief; echo more >>/opt/brief || echo kept; touch /cache/made; ls /var/run/secrets "$OUTSIDE"
    """
    result = box.run(script, cache=cache, shown={"/opt/brief": brief}, env={"OUTSIDE": str(box.workspace.parent)})
    assert result.text.split() == ["ro", "0" * 16, "1", "2", str(256 << 20), "brief", "kept"]
    assert (cache / "made").exists()


def test_too_much_memory_kills_the_command(box):
    assert box.run(python("bytearray(1 << 30).upper()")).exit.killed


def test_a_listed_host_is_reached_only_through_the_proxy(box, engine):
    around = [connect(engine.address, 443), python("import socket; print(socket.gethostbyname('other.test'))")]
    result = box.run("; ".join([fetch("https://allowed.test/"), *around, tunnel("other.test:443")]), hosts=HOSTS)
    assert result.text.split() == ["hello", "403"]
    assert result.notes == ["The proxy refused other.test: it is not in isolation.allow_hosts."]
    assert "other.test" not in engine.lookups


def test_without_hosts_there_is_no_network(box, engine):
    assert box.run(f'{connect(engine.address, 443)}; echo "[$HTTPS_PROXY]"').text == "[]"


def test_a_stop_ends_it_and_anothers_proxy_serves_nobody_else(box):
    with box.running('echo "$HTTPS_PROXY" >proxy; echo up; sleep 600', hosts=HOSTS) as first:
        assert box.run(f"HTTPS_PROXY=$(cat proxy) {tunnel('allowed.test:443')}", hosts=()).text in ("", "403")
    assert first.result().exit == Exit(Ending.STOPPED)
    assert box.leftovers() == []


def test_reap_removes_only_its_owners_sandbox(box):
    with box.running() as future:
        box.reap("project/2")
        assert box.leftovers()
        box.reap("project/1")
        assert box.leftovers() == []
    assert isinstance(future.exception(), Outage) or not future.result().exit.ok


def test_services_last_through_commands_that_leave_nothing_to_the_next(box):
    services = {"db": Service(**DB | {"image": box.image_of(DB["image"])})}
    box.run("true")  # so that its workspace is ready
    with box.sandbox.serving(services, "project/1", Listener()) as box.sandbox:
        first = box.run(f"{connect('db', 5432)}; touch /tmp/left ~/left; setsid sleep 4321 >/dev/null 2>&1 &")
        second = box.run(f"{connect('localhost', 5432)}; ls /tmp/left ~/left; pgrep -fx 'sleep 4321'")
    assert (first.text, second.text) == ("reached", "reached")
    assert box.leftovers() == []


def test_a_service_that_does_not_start_says_why(box):
    with pytest.raises(Outage, match=r"verification.services.db .* exited with 1 .* Set POSTGRES_PASSWORD"):
        box.run("true", services={"db": Service(image=box.image_of(DB["image"]))})
    assert box.leftovers() == []
