"""A stage's log: all of it in a file, and the readable part in the run's log too."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from subsched_dagster.text import head, printable

MAX_FILE_BYTES = 200 << 20
MAX_ANNOUNCED_LINES = 2000


class Journal:
    def __init__(self, path: Path, announce: Callable[[str], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file = path.open("ab", buffering=0)
        self._run_log = announce
        self._announced = 0

    def of_slot(self, slot: int) -> "Journal":
        path = self.path.with_stem(f"{self.path.stem}-slot-{slot}")
        return Journal(path, lambda text: self._announce(f"slot {slot}: {text}"))

    def say(self, text: str) -> None:
        self.write(printable(text).encode() + b"\n")
        self._announce(head(printable(text), 4000))

    def relay(self, text: str) -> None:
        """Log a line of a program's output. Only so many reach the run's log, where each is a database row."""
        self._announced += 1
        if self._announced == MAX_ANNOUNCED_LINES:
            self._announce(f"The rest of this output is only in {self.path}")
        if self._announced < MAX_ANNOUNCED_LINES:
            self.say(text)
        else:
            self.write(printable(text).encode() + b"\n")

    def write(self, chunk: bytes) -> None:
        if self._file.tell() < MAX_FILE_BYTES:
            self._file.write(chunk)

    def close(self) -> None:
        self._file.close()

    def _announce(self, text: str) -> None:
        with suppress(Exception):  # the run's log is in a database, whose absence must not end the work
            self._run_log(text)
