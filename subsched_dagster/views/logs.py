"""Reads a task's stage logs: the agents' transcripts and the gate's output."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.project import Project
from subsched_dagster.text import printable

_MAX_LINE_BYTES = 1 << 20


@dataclass(frozen=True)
class LogLine:
    log: str
    """The log's name: the pass's number, the stage, and in a competition the slot."""
    text: str


def log_lines(project: Project, key: str, *, follow: bool) -> Iterator[LogLine]:
    """Yield the lines of a task's logs in order. With `follow`, go on until it is delivered or waits for a person."""
    read: dict[Path, int] = {}
    while True:
        task = project.task(key)
        last = not follow or (not task.claim and (task.published or task.given_up or task.cancelled))
        for path in log_files(project, key):
            with path.open("rb") as file:
                file.seek(read.setdefault(path, 0))
                while (line := file.readline(_MAX_LINE_BYTES)) and (
                    last or line.endswith(b"\n") or len(line) == _MAX_LINE_BYTES
                ):
                    read[path] = file.tell()
                    yield LogLine(path.stem, printable(line.decode(errors="replace")).removesuffix("\n"))
        if last and not read:
            raise SubschedError(f"{task.name} has no log; `subsched explain {key}` says why it has not run")
        if last:
            return
        time.sleep(0.5)


def log_files(project: Project, key: str) -> list[Path]:
    """Return a task's logs, the oldest first."""
    return sorted((project.folder / "logs" / key).glob("*.log"), key=_in_order)


def _in_order(path: Path) -> tuple[int, int, str]:
    number, stage, *_ = path.stem.split("-")
    return int(number), list(Stage).index(Stage(stage)), path.stem
