"""Connects to a container's stdin, stdout and stderr, which share one connection to the engine."""

import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self, cast

from docker.models.containers import Container

HEADER = struct.Struct(">BxxxL")


class Attachment:
    """The connection to a container's streams. Make it before the container starts, or the first output is missed."""

    def __init__(self, container: Container) -> None:
        self._stream = cast(Any, container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))
        self._socket: socket.socket = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(None)  # a command may be silent for longer than the client's timeout
        self._threads: list[threading.Thread] = []
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closed = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._stream._response.close()
        self._socket.close()

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """Run `work` on a thread. It must end once the attachment is closed."""
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread

    def send(self, data: bytes) -> None:
        """Write all of stdin and close it. It is no error if the command does not read it."""
        with suppress(OSError):
            self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output with its stream, until the container, the engine or the attachment ends."""
        with suppress(OSError), self._socket.makefile("rb") as source:
            while len(header := source.read(HEADER.size)) == HEADER.size:
                stream, size = HEADER.unpack(header)
                yield stream, source.read(size)
