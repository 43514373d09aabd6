"""Reads GitHub when it is time, and spreads the projects' polls over their interval."""

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from threading import Lock

from subsched_dagster.core.grant import DEFAULT_POLL_SECONDS
from subsched_dagster.errors import Outage
from subsched_dagster.project import Project
from subsched_dagster.text import clock

_ROUND_SECONDS = 5
"""Dagster ticks all its sensors at once, this often."""
_LEAST_AT_ONCE = 2
_starts: dict[tuple[Path, str], dict[str, datetime]] = defaultdict(dict)
_counting = Lock()


def poll_github(project: Project, name: str, poll: Callable[[Project], None]) -> str:
    """Returns what happened, in words."""
    if not project.repo_slug:
        return "github.repo is not set."
    memo = f"poll:{project.name}:{name}"
    with project.read() as ledger:
        now, last = ledger.now, ledger.memo(memo)
        down = ledger.project(project.name).down("github", now)
        asked = [grant.poll_seconds for grant in ledger.grants(project.name) if grant.live(now)]
    if down:
        return f"{down.reason}; tries again at {clock(down.until)}."
    interval = min(asked, default=DEFAULT_POLL_SECONDS)
    if last and timedelta() <= now - datetime.fromisoformat(last) < timedelta(seconds=interval - 1):
        return f"GitHub was read at {clock(datetime.fromisoformat(last))}."
    if not _takes_turn(project, name, interval):
        return "Other repositories are being read; this one follows."
    try:
        with project.github.client.connected():
            poll(project)
    except Outage as outage:
        project.suffer(outage, polling=True)
        return str(outage)
    project.recover(polling=True)
    with project.write() as ledger:
        ledger.put_memo(memo, now.isoformat())
    return "GitHub was read just now."


def _takes_turn(project: Project, name: str, interval: int) -> bool:
    """Polls share one interpreter, so each lasts as long as all that run with it. None waits for another's server."""
    with project.read() as ledger:
        now, share = ledger.now, math.ceil(len(ledger.projects()) * _ROUND_SECONDS / interval)
    with _counting:
        starts = _starts[project.home.path, name]
        ages = [abs(now - at).total_seconds() for other, at in starts.items() if other != project.name]
        if sum(age < _ROUND_SECONDS - 1 for age in ages) >= max(share, _LEAST_AT_ONCE):
            return False
        starts[project.name] = now
        return True
