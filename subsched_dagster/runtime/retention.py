"""Bounds what grows with every run: logs, reports, cached replies and Dagster's history. Events are never dropped."""

import time
from datetime import timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel
from sqlalchemy import delete, func, select

from subsched_dagster import locks
from subsched_dagster.home import Home
from subsched_dagster.store import tables
from subsched_dagster.store.database import Store

MAX_AGE = timedelta(days=30)
MAX_LOG_BYTES = 1 << 30
MAX_REPORTS = 90
MAX_REPLY_BYTES = 32 << 20
MAX_RUNS = 2000


class Trimmed(BaseModel):
    """How much of each kind was removed, or would be."""

    logs: int
    log_bytes: int
    reports: int
    cached_replies: int
    runs: int


def trim(home: Home, store: Store, projects: list[str], *, dry_run: bool) -> Trimmed:
    """Remove these projects' old logs and reports, and the whole home's cached replies and old runs."""
    from subsched_dagster.runtime.run_history import trim_runs  # imports Dagster, which the supervisor does without

    with FileLock(home.lock("retention")):
        logs = {path: size for name in projects for path, size in _old_logs(home, store, name).items()}
        reports = [path for name in projects for path in sorted(home.project(name).glob("reports/*.md"))[:-MAX_REPORTS]]
        for path in () if dry_run else (*logs, *reports):
            path.unlink(missing_ok=True)
        return Trimmed(
            logs=len(logs),
            log_bytes=sum(logs.values()),
            reports=len(reports),
            cached_replies=_trim_replies(store, dry_run=dry_run),
            runs=trim_runs(home, store, MAX_AGE, MAX_RUNS, dry_run=dry_run),
        )


def is_due(home: Home) -> bool:
    """Say whether a day has passed since the last trimming, or since this was first asked."""
    mark = _mark(home)
    if not mark.exists():
        mark.touch()
    return time.time() - mark.stat().st_mtime > timedelta(days=1).total_seconds()


def _mark(home: Home) -> Path:
    return home.daemon / "trimmed"


def _old_logs(home: Home, store: Store, project: str) -> dict[Path, int]:
    """Return the logs to remove, with their sizes.

    An unfinished task's logs may explain its hold, so only the size limit takes those, and last.
    """
    with store.read() as ledger:
        tasks, oldest = ledger.tasks(project), (ledger.now - MAX_AGE).timestamp()
    unfinished = {key for key, task in tasks.items() if not (task.complete or task.cancelled)}
    logs = {path: path.stat() for path in home.project(project).glob("logs/**/*.log")}
    logs |= {path: path.stat() for path in _ended_dispatch_runs(home, project)}
    total, old = sum(stat.st_size for stat in logs.values()), {}
    for path in sorted(logs, key=lambda path: (path.parent.name in unfinished, logs[path].st_mtime)):
        key = path.parent.name
        expired = key not in unfinished and logs[path].st_mtime < oldest
        if (expired or total > MAX_LOG_BYTES) and not (key in tasks and tasks[key].claim):
            old[path] = logs[path].st_size
            total -= old[path]
    return old


def _ended_dispatch_runs(home: Home, project: str) -> list[Path]:
    ended = (lock for lock in home.project(project).glob("dispatch-runs/*.lock") if not locks.is_held(lock))
    return [path for lock in ended for path in lock.parent.glob(f"{lock.stem}.*")]


def _trim_replies(store: Store, *, dry_run: bool) -> int:
    """Remove the forge's cached replies if they are too large, and return their number.

    They have no dates, so all go at once, and the next poll fetches again those that are still needed.
    """
    memos = tables.memos
    replies = memos.c.name.regexp_match("^https?://")
    with store.write() as ledger:
        count, size = ledger.connection.execute(
            select(func.count(), func.sum(func.length(memos.c.data))).where(replies)
        ).one()
        if (size or 0) <= MAX_REPLY_BYTES:
            return 0
        if not dry_run:
            ledger.connection.execute(delete(memos).where(replies))
    return int(count)


def main() -> None:
    home = Home.locate()
    with (store := Store(home)).read() as ledger:
        projects = [state.name for state in ledger.projects()]
    try:
        trim(home, store, projects, dry_run=False)
    finally:  # a failure waits a day too; being killed with the daemon does not
        _mark(home).touch()


if __name__ == "__main__":
    main()
