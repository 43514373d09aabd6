"""Starts a `subsched run` that outlives its caller, and keeps a record of how it is going."""

import os
import re
import subprocess
import sys
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from threading import Thread
from typing import Literal

from subsched_dagster import locks
from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.project import Project
from subsched_dagster.text import one_line, printable

_OUTPUT_BYTES = 2000


class DispatchRun(Record):
    run_id: str
    status: Literal["starting", "running", "succeeded", "failed", "stale"] = "starting"
    """`stale` means that its process has gone without an exit code."""
    arguments: tuple[str, ...]
    log_path: Path
    created_at: datetime
    pid: int | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    exit_code: int | None = None
    output: str = ""
    """The end of its log, which has the cause of a failure."""

    def save(self) -> None:
        replace_file(self.log_path.with_suffix(".json"), self.model_dump_json())


def start(project: Project, flags: Sequence[str]) -> DispatchRun:
    """Start `subsched run` with these flags, as a detached process."""
    run_id = uuid.uuid4().hex[:16]
    path, arguments = _path(project.folder, run_id), ("--repository", str(project.checkout.root), "run", *flags)
    run = DispatchRun(run_id=run_id, arguments=arguments, log_path=path.with_suffix(".log"), created_at=_now())
    # The child inherits the lock, so there is no moment at which a live run looks stale.
    with locks.holding(path.with_suffix(".lock")) as lock, run.log_path.open("wb") as log:
        run.save()
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "subsched_dagster.cli.detached", path],
            env=os.environ | project.home.variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    Thread(target=process.wait, daemon=True).start()  # leaves no zombie in a server that lives on
    return run.but(pid=process.pid)


def begin(path: Path) -> DispatchRun:
    """Record that the run has started. Its own process calls this, and is the record's only writer from then on."""
    run = DispatchRun.model_validate_json(path.read_bytes()).but(status="running", pid=os.getpid(), started_at=_now())
    run.save()
    return run


def end(run: DispatchRun, exit_code: int) -> None:
    run.but(status="failed" if exit_code else "succeeded", exit_code=exit_code, finished_at=_now()).save()


def dispatch_run(project: Project, run_id: str) -> DispatchRun:
    """Return a run's record as it is now, with the end of its log."""
    if not re.fullmatch("[0-9a-f]{16}", run_id) or not (path := _path(project.folder, run_id)).exists():
        raise SubschedError(f"there is no dispatch run {one_line(run_id, 80)!r} in {project.checkout.root}")
    alive = locks.is_held(path.with_suffix(".lock"))  # asked first, because a run saves its end before it lets go
    run = DispatchRun.model_validate_json(path.read_bytes())
    return run.but(status=run.status if alive or run.finished_at else "stale", output=_end_of(run.log_path))


def _end_of(log: Path) -> str:
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_BYTES, 0))
        return printable(file.read(_OUTPUT_BYTES).decode(errors="replace"))


def _path(folder: Path, run_id: str) -> Path:
    return folder / "dispatch-runs" / f"{run_id}.json"


def _now() -> datetime:
    return datetime.now(UTC)
