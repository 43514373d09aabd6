"""Keeps a project's last `status` report, for as long as all that it was derived from is the same.

Reading it needs no model, planner or database library, whose imports alone take longer than `status` may.
Nothing is kept for a store in PostgreSQL.
"""

import hashlib
import json
import os
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from subsched_dagster.errors import full_disk
from subsched_dagster.home import Home

Report = dict[str, Any]
"""As `status --json` prints it."""
_SOURCES = ("subsched.yaml", ".ai/scheduler.json")


class Glance:
    """Of the store as it is when this is made, so that a change during the work voids what is kept."""

    def __init__(self, home: Home, root: Path) -> None:
        self._file: Path | None = None
        self._stamp = ""
        with suppress(sqlite3.Error, OSError, ValueError, KeyError):  # the full way names what is wrong
            if not home.database_url and home.store.stat().st_size:
                self._look(home, root)

    def recall(self) -> Report | None:
        with suppress(OSError, ValueError), (self._file or Path(os.devnull)).open("rb") as file:
            stamp, made, expires = json.loads(file.readline())
            if stamp == self._stamp and made <= time.time() < expires:
                report: Report = json.loads(file.read())
                if eta := report["estimated_completion_at"]:
                    later = datetime.fromisoformat(eta) + timedelta(seconds=time.time() - made)
                    report["estimated_completion_at"] = later.isoformat().replace("+00:00", "Z")
                return report
        return None

    def keep(self, report: str, made: datetime, expires: datetime) -> None:
        if self._file:
            with suppress(OSError), tempfile.TemporaryDirectory(dir=self._file.parent) as folder:
                header = json.dumps([self._stamp, made.timestamp(), expires.timestamp()])
                Path(folder, "draft").write_text(f"{header}\n{report}", encoding="utf-8")
                Path(folder, "draft").replace(self._file)

    def _look(self, home: Home, root: Path) -> None:
        with closing(sqlite3.connect(f"{home.store.as_uri()}?mode=rw", uri=True, timeout=60)) as store:
            store.execute("BEGIN")
            for name, data in store.execute("SELECT name, data FROM projects WHERE root = ?", [str(root)]).fetchall():
                # The daemon renews a demand and a grant's lease every few seconds, which changes no status.
                state, now = json.loads(data) | {"demand": None}, datetime.now(UTC)
                grants = [
                    json.loads(row) for (row,) in store.execute("SELECT data FROM grants WHERE project = ?", [name])
                ]
                live = [
                    each | {"expires_at": None}
                    for each in grants
                    if not (end := each["expires_at"]) or now < datetime.fromisoformat(end)
                ]
                files = [Path(__file__), *(root / each for each in _SOURCES), Path(state["settings_path"] or __file__)]
                saved = [
                    (file.stat().st_mtime_ns, file.stat().st_size, file.stat().st_ino)
                    for file in files
                    if file.exists()
                ]
                digest = hashlib.sha256(repr([state, live, saved, time.tzname, full_disk(home.path)]).encode())
                rows = (
                    "SELECT ifnull(group_concat(data), '') FROM tasks WHERE project = ? "
                    "UNION ALL SELECT data FROM tasks WHERE claimed = 1 UNION ALL SELECT data FROM capacities "
                    "UNION ALL SELECT version_num FROM alembic_version"
                )
                for (row,) in store.execute(rows, [name]):
                    digest.update(row.encode())
                self._file, self._stamp = home.kept_status(name), digest.hexdigest()
