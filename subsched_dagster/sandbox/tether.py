"""Starts a process group that cannot outlive this process, however this one dies."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

# The pipe closes when its only writer dies, even by SIGKILL.
_WATCHDOG = 'read -r group; read -r _; kill -s KILL -- "-$group"'


@contextmanager
def tethered(argv: Sequence[str], grace: float = 0, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """On exit the whole group is killed, after `grace` seconds in which its leader may obey SIGTERM."""
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    with watchdog:
        assert watchdog.stdin
        try:
            process = subprocess.Popen(argv, start_new_session=True, **options)
            try:
                os.write(watchdog.stdin.fileno(), b"%d\n" % process.pid)
                yield process
            finally:
                _end(process, grace)
        finally:
            watchdog.kill()


def _end(process: "subprocess.Popen[bytes]", grace: float) -> None:
    if grace:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    kill_group(process)
    process.wait()


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies
        os.killpg(process.pid, signal.SIGKILL)
