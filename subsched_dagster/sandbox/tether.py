"""Starts a process group that cannot outlive this process, however this one dies."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

# The watchdog kills the group when its stdin closes, which happens when this process dies, even by SIGKILL.
_WATCHDOG = 'read -r group <&1; read -r _; kill -s KILL -- "-$group"'
# The group sends its id to the watchdog before it runs anything, so there is no moment at which it is not watched.
_ANNOUNCE = 'echo $$ > "/dev/fd/$1" && shift && exec "$@"'


@contextmanager
def tethered(argv: Sequence[str], grace: float = 0, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program in a process group that is killed when the block ends, or when this process dies.

    At the end of the block, the program first gets SIGTERM and `grace` seconds to exit. A missing program exits with
    127.
    """
    hear, tell = os.pipe()
    with ExitStack() as stack:
        for end in (hear, tell):
            stack.callback(os.close, end)
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": hear, "stderr": subprocess.DEVNULL}
        watchdog = stack.enter_context(
            subprocess.Popen(["/bin/sh", "-c", _WATCHDOG], start_new_session=True, **streams)
        )
        stack.callback(watchdog.kill)
        announced = ["/bin/sh", "-c", _ANNOUNCE, "sh", str(tell), *argv]
        process = subprocess.Popen(announced, start_new_session=True, pass_fds=[tell], **options)
        stack.callback(_end, process, grace)
        yield process


def _end(process: "subprocess.Popen[bytes]", grace: float) -> None:
    if grace:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    kill_group(process)
    process.wait()


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for a group of zombies
        os.killpg(process.pid, signal.SIGKILL)
