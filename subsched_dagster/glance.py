"""Keeps a project's last `status` report, for as long as nothing that it was derived from has changed.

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
"""A status report, as `status --json` prints it."""
_SOURCES = ("subsched.yaml", ".ai/scheduler.json")


class Glance:
    """The kept report of one project.

    It fingerprints the store and the settings when it is made. So make it before deriving a report: a change
    in between then voids what is kept.
    """

    def __init__(self, home: Home, root: Path) -> None:
        self._file: Path | None = None
        self._fingerprint = ""
        with suppress(sqlite3.Error, OSError, ValueError, KeyError):  # the real command names what is wrong
            if not home.database_url and home.store.stat().st_size:
                self._take_fingerprint(home, root)

    def recall(self) -> Report | None:
        """Return the kept report with its ETA moved on, or None if it has expired or its sources have changed."""
        with suppress(OSError, ValueError), (self._file or Path(os.devnull)).open("rb") as file:
            fingerprint, made, expires = json.loads(file.readline())
            if fingerprint == self._fingerprint and made <= time.time() < expires:
                report: Report = json.loads(file.read())
                if eta := report["estimated_completion_at"]:
                    later = datetime.fromisoformat(eta) + timedelta(seconds=time.time() - made)
                    report["estimated_completion_at"] = later.isoformat().replace("+00:00", "Z")
                return report
        return None

    def keep(self, report: str, made: datetime, expires: datetime) -> None:
        """Store a report's JSON until `expires`. A failure to write is ignored, as the report can be derived again."""
        if self._file:
            with suppress(OSError), tempfile.TemporaryDirectory(dir=self._file.parent) as folder:
                header = json.dumps([self._fingerprint, made.timestamp(), expires.timestamp()])
                Path(folder, "draft").write_text(f"{header}\n{report}", encoding="utf-8")
                Path(folder, "draft").replace(self._file)

    def _take_fingerprint(self, home: Home, root: Path) -> None:
        """Find the project's report file, and hash everything that its report is derived from."""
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
                    "UNION ALL SELECT data FROM tasks WHERE has_claim = 1 UNION ALL SELECT data FROM capacities "
                    "UNION ALL SELECT version_num FROM alembic_version"
                )
                for (row,) in store.execute(rows, [name]):
                    digest.update(row.encode())
                self._file, self._fingerprint = home.kept_status(name), digest.hexdigest()
