"""Starts host workers as forks of a process that has imported Dagster, because that import is most of a run's start.

The server only imports and forks. It opens no store and reads no settings, so a worker starts as a new process would.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock, Thread
from typing import IO, Any

from subsched_dagster.runtime import dagster_cli
from subsched_dagster.runtime.internals import CLI_MODULE

IDLE_SECONDS = 60
"""A server that has had no order for this long ends, so an idle daemon does not keep its memory."""
_EVERY_WORKER_IMPORTS = (
    CLI_MODULE,
    "upath.core",  # for the default IO manager
    *(f"subsched_dagster.{name}" for name in ("definitions", "defs.passes", "runtime.ticks")),
)
_channels: dict[frozenset[tuple[str, str]], socket.socket] = {}
"""The socket to the server for each environment. A fork has its server's secrets, so environments share no server."""
_ordering = Lock()


def fork_worker(
    arguments: Sequence[str],
    *,
    env: Mapping[str, str],
    extra: Mapping[str, str],
    pid_file: Path,
    lock: IO[Any],
    log: IO[Any],
) -> None:
    """Have a worker run `dagster` with the variables of `env` and `extra`.

    The open `lock` travels with the order, so it stays locked from now until the worker has ended or the order is lost.
    """
    with TemporaryFile("w+", dir=pid_file.parent) as order, _ordering:
        json.dump({"arguments": list(arguments), "extra": dict(extra), "pid_file": str(pid_file)}, order)
        order.seek(0)
        files, key = [order.fileno(), log.fileno(), lock.fileno()], frozenset(env.items())
        if key in _channels:
            with suppress(ConnectionError):  # the server has ended
                socket.send_fds(_channels[key], [b"."], files)
                return
            _channels.pop(key).close()
        start_server(env, pid_file.parent.parent)
        socket.send_fds(_channels[key], [b"."], files)


def start_server(env: Mapping[str, str], folder: Path) -> None:
    """Start the server for an environment. Orders wait in its socket while it imports."""
    _channels[frozenset(env.items())], far_end = socket.socketpair()
    with far_end:
        server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=folder,
            env=env,
            stdin=far_end.fileno(),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    Thread(target=server.wait, daemon=True).start()


def _serve() -> list[int]:
    """Fork for each order, and return the order's files in the fork. The server itself exits here."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the forks
    with socket.socket(fileno=os.dup(0)) as channel:
        while True:
            if not select.select([channel], [], [], IDLE_SECONDS)[0]:
                # An order that has just come is still read, and a later one is refused.
                channel.shutdown(socket.SHUT_RD)
            if not (files := socket.recv_fds(channel, 1, 3)[1]):
                sys.exit()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return files
            for file in files:
                os.close(file)


def _become_worker(order_file: int, log: int) -> None:
    """Leave the server's session, and take on the order's arguments, variables and log."""
    os.setsid()
    with open(order_file) as file, open(os.devnull) as nothing:
        order = json.load(file)
        for source, stream in ((nothing.fileno(), 0), (log, 1), (log, 2)):
            os.dup2(source, stream)
    if worker := os.fork():
        # This parent ends what a killed worker leaves running, such as a git that is still writing the workspace.
        os.waitpid(worker, 0)
        os.killpg(0, signal.SIGKILL)  # SIGTERM may have been inherited as ignored
    Path(order["pid_file"]).write_text(str(os.getpid()))
    os.environ.update(order["extra"])
    sys.argv[1:] = order["arguments"]


def main() -> None:
    dagster_cli.before_dagster()
    for name in _EVERY_WORKER_IMPORTS:
        import_module(name)
    gc.freeze()  # a collection in a fork would copy every page that it walks
    order, log, _lock = _serve()
    _become_worker(order, log)
    dagster_cli.main()


if __name__ == "__main__":
    main()
