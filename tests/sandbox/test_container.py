import random
import time

import pytest

from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Credential, Ending, Exit
from subsched_dagster.sandbox.wrapper import Output
from tests.rig.containers import Box, containers

HOSTS = ("allowed.test",)
FILL_THE_BUFFERS = """
import os, select
sent = 0
while select.select([], [1], [], 0.5)[1]:
    sent += os.write(1, bytes(4096))
open("sent", "w").write(str(sent))
"""


@pytest.fixture
def box(engine, tmp_path):
    return Box(engine, tmp_path)


def test_a_command_runs_in_its_workspace_and_leaves_nothing(box, engine):
    result = box.run('pwd; echo "$WORD" >&2; echo made > file; exit 3', env={"WORD": "a b"})
    assert result.exit == Exit(Ending.EXITED, 3)
    assert result.stdout == b"/workspace\n"
    assert result.stderr == b"a b\n"
    assert (box.workspace / "file").read_text() == "made\n"
    assert engine.leftovers() == []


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


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_the_end_mark_is_found_however_the_stream_is_cut(size):
    output, stream = Output("mark"), b"a\0ma\0\0mark042late"
    assert b"".join(output.feed(stream[at : at + size]) for at in range(0, len(stream), size)) == b"a\0ma\0"
    assert output.code == 42


@pytest.mark.parametrize("rest", ["sleep 600", "yes"])
def test_a_timeout_ends_a_command_and_keeps_its_output(box, engine, rest):
    result = box.run(f"trap '' TERM; echo begun >&2; {rest}", timeout=2, listen={"stdout": lambda _: time.sleep(0.01)})
    assert result.exit == Exit(Ending.TIMED_OUT)
    assert result.stderr == b"begun\n"
    assert engine.leftovers() == []


def test_a_stop_removes_the_sandbox_its_proxy_and_its_network(box, engine):
    with box.running(hosts=HOSTS) as future:
        assert len(engine.leftovers()) == 3
    assert future.result().exit == Exit(Ending.STOPPED)
    assert engine.leftovers() == []


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_exception_passes_through_after_the_removal(box, engine, error):
    def interrupt(_):
        raise error

    with pytest.raises(error):
        box.run("yes", hosts=HOSTS, listen={"stdout": interrupt})
    assert engine.leftovers() == []


def test_reap_removes_only_this_homes_leftovers_of_this_owner(box, engine):
    with box.running(hosts=HOSTS):
        box.reap("project/2")
        Box(engine, box.workspace, scope="another home").reap("project/1")
        assert len(engine.leftovers()) == 3
        Box(engine, box.workspace).reap("project/1")
        assert engine.leftovers() == []


def test_only_the_command_sees_the_credential(box, engine):
    secret = r" made-up $ecret \n 'x' "
    script = 'printf "%s|%s|" "$TOKEN" "$(cat)" > seen; echo up; sleep 600'
    with box.running(script, stdin=b"prompt", credentials=(Credential("TOKEN", secret),), env={"OPEN": "control"}):
        sandbox, _ = containers(engine)
        shown = f"{sandbox.attrs} {sandbox.top()} {list(engine.client.events(since=1, until=int(time.time())))}"
    assert (box.workspace / "seen").read_text() == f"{secret}|prompt|"
    assert "OPEN=control" in shown
    assert "made-up" not in shown


def test_a_credential_of_two_lines_is_refused(box):
    with pytest.raises(InvalidInput, match="single line"):
        box.run("true", credentials=(Credential("TOKEN", "one\ntwo"),))


def test_the_images_entrypoint_is_not_run(engine, tmp_path):
    image = engine.derive(changes='ENTRYPOINT ["echo", "entrypoint"]')
    assert Box(engine, tmp_path, image=image).run("echo command").text == "command"
