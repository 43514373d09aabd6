"""Splits a command's output into lines, blanks secrets out of it, or keeps its end, in bounded memory."""

from collections.abc import Callable, Iterable

from subsched_dagster.sandbox.base import BLANK
from subsched_dagster.text import printable, tail

MAX_LINE_BYTES = 16 << 20


class Lines:
    """Calls `on_line` for each line. An overlong one arrives in pieces."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self._on_line = on_line
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            self._pending += piece
            self.flush()
        self._pending += rest
        if len(self._pending) > MAX_LINE_BYTES:
            self.flush()

    def flush(self) -> None:
        line = self._pending.decode(errors="replace").rstrip()
        self._pending.clear()
        if line:
            self._on_line(line)


class Blanking:
    """Passes output on with these one-line secrets blanked out, even where one lies across two chunks."""

    def __init__(self, secrets: Iterable[str], on_chunk: Callable[[bytes], None]) -> None:
        self._secrets = sorted((each.encode() for each in secrets), key=len, reverse=True)  # one may contain another
        self._on_chunk, self._held = on_chunk, b""

    def feed(self, chunk: bytes) -> None:
        chunk = self._held + chunk
        for secret in self._secrets:
            chunk = chunk.replace(secret, BLANK.encode())
        cut = max(chunk.rfind(b"\n") + 1, len(chunk) - max(map(len, self._secrets), default=0))
        self._held = chunk[cut:]
        self._on_chunk(chunk[:cut])

    def flush(self) -> None:
        self._on_chunk(self._held)
        self._held = b""


class Tail:
    """Keeps the end of the output. `str` returns about `limit` printable characters of it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = b""

    def feed(self, chunk: bytes) -> None:
        self._kept = (self._kept + chunk)[-4 * self._limit :]

    def __str__(self) -> str:
        return tail(printable(self._kept.decode(errors="replace")).strip(), self._limit)
