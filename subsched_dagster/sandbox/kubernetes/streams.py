"""Runs a program in a pod's container, over the API server's `exec`."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Self

import websocket
from kubernetes import client
from kubernetes.stream import stream

from subsched_dagster.sandbox.kubernetes.api import REQUEST_SECONDS, outages
from subsched_dagster.sandbox.kubernetes.pods import Pod
from subsched_dagster.sandbox.wrapper import STDERR, STDOUT

_STDIN, _RESULT, _FRAME_BYTES = b"\0", 3, 32 << 10
websocket.setdefaulttimeout(REQUEST_SECONDS)  # the client has no other way to limit its handshake


class Stream:
    """The connection to a running program. Closing it does not end the program."""

    def __init__(self, pod: Pod, container: str, argv: Sequence[str], stdin: bytes = b"") -> None:
        """`argv` shows in the cluster's audit log. All of `stdin` is sent first, and no end of it is signalled."""
        self.code: int | None = None
        """Its exit code, once `frames` has ended. None if the connection broke first."""
        self.closed = False
        self._threads: list[threading.Thread] = []
        core = client.CoreV1Api(client.ApiClient(pod.api.client.configuration))  # `stream` changes its client
        with outages():
            self._socket = stream(
                core.connect_get_namespaced_pod_exec,
                pod.name,
                pod.api.cluster.namespace,
                container=container,
                command=list(argv),
                stdin=bool(stdin),
                stdout=True,
                stderr=True,
                _preload_content=False,
            ).sock
        with suppress(OSError, websocket.WebSocketException):  # `frames` then says how it has ended
            for start in range(0, len(stdin), _FRAME_BYTES):
                self._socket.send_binary(_STDIN + stdin[start : start + _FRAME_BYTES])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closed = True
        with suppress(OSError):
            self._socket.abort()
        for thread in self._threads:
            thread.join()
        self._socket.shutdown()

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """Run `work` on a thread, which may wait for output for any time. It must end once the stream is closed."""
        self._socket.settimeout(None)
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output with its stream, until the program or the connection ends."""
        with suppress(OSError, ValueError, websocket.WebSocketException):
            while (frame := self._socket.recv_data())[0] != websocket.ABNF.OPCODE_CLOSE:
                channel, data = frame[1][0], frame[1][1:]
                if channel in (STDOUT, STDERR) and data:
                    yield channel, data
                elif channel == _RESULT and data:
                    self.code = _exit_code(data)
                    return


def ask(pod: Pod, container: str, argv: Sequence[str]) -> tuple[int | None, str]:
    """Run a short program, and return its exit code and its output. There is no code if it stays silent for long."""
    with Stream(pod, container, argv) as program:
        output = b"".join(data for _, data in program.frames())
    return program.code, output.decode(errors="replace")


def _exit_code(data: bytes) -> int | None:
    result = json.loads(data)
    if result["status"] == "Success":
        return 0
    causes = result.get("details", {}).get("causes", ())
    code = next((int(cause["message"]) for cause in causes if cause.get("reason") == "ExitCode"), None)
    return 127 if code is None and "executable file not found" in result.get("message", "") else code
