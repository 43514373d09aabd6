"""Runs commands as plain processes, with most environment variables removed. It isolates nothing."""

import os
import selectors
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from queue import Full
from typing import Any

from subsched_dagster.config.verification import Service
from subsched_dagster.sandbox.base import Command, Deliveries, Ending, Exit, Listener, Sandbox, supervise
from subsched_dagster.sandbox.cache import cache_environment
from subsched_dagster.sandbox.tether import kill_group, tethered

INHERITED = ("PATH", "LANG", "LC_ALL", "TZ")


class HostSandbox:
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> nullcontext[Sandbox]:
        assert not services, "the settings refuse them on this backend"
        return nullcontext(self)

    def run(self, command: Command, listener: Listener) -> Exit:
        with (
            tempfile.TemporaryDirectory(prefix="subsched-", ignore_cleanup_errors=True) as home,
            tempfile.TemporaryFile() as stdin,
        ):
            stdin.write(command.stdin)
            stdin.seek(0)
            env = {name: os.environ[name] for name in INHERITED if name in os.environ}
            env |= cache_environment(str(command.cache), env.get("PATH", os.defpath)) if command.cache else {}
            env |= {"HOME": home, "TMPDIR": home, **command.env}
            env |= {each.variable: each.value for each in command.credentials}
            deliveries, over = Deliveries(maxsize=64), threading.Event()
            pipes: dict[str, Any] = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with tethered(command.argv, cwd=command.workspace, env=env, **pipes) as process:
                threading.Thread(target=_relay, args=(process, listener, deliveries, over), daemon=True).start()
                try:
                    ending = supervise(deliveries, command.timeout, listener)
                finally:
                    over.set()
        return Exit(ending, process.returncode if ending is Ending.EXITED else None)


def _relay(
    process: "subprocess.Popen[bytes]", listener: Listener, deliveries: Deliveries, over: threading.Event
) -> None:
    """Queue the process's output for the listener, until the process exits or `over` is set."""

    def put(delivery: Callable[[], None] | None) -> None:
        while not over.is_set():
            with suppress(Full):
                return deliveries.put(delivery, timeout=0.2)
        return None

    assert process.stdout
    assert process.stderr
    with process.stdout, process.stderr, selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, listener.stdout)
        selector.register(process.stderr, selectors.EVENT_READ, listener.stderr)
        exited = False
        while selector.get_map() and not over.is_set():
            # A child left in the background may hold the pipes open, so the leader's exit decides.
            if not exited and (exited := process.poll() is not None):
                kill_group(process)
            if not (ready := selector.select(0.1)) and exited:
                break
            for pipe, _ in ready:
                if chunk := os.read(pipe.fd, 1 << 16):
                    put(partial(pipe.data, chunk))
                else:
                    selector.unregister(pipe.fileobj)
    process.wait()
    put(None)
