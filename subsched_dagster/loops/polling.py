"""Polls the forge when it is time, and spreads the projects' polls over their interval."""

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from threading import Lock

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.registry import kind_of, repo_setting
from subsched_dagster.loops.reading import working_situation
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import DEFAULT_POLL_SECONDS
from subsched_dagster.store.outages import record_outage, record_recovery
from subsched_dagster.text import clock

_ROUND_SECONDS = 5
"""Dagster ticks all its sensors at once, this often."""
_LONGEST_TURN_SECONDS = 14
"""Past this, a poll is waiting for its server, which must not hold up another project."""
_LEAST_AT_ONCE = 2
_FEW_PROJECTS = 5
"""Up to this many, first syncs do not wait for each other."""


@dataclass
class _Poll:
    """A project's latest poll of one kind, which runs in a thread."""

    started: datetime
    outcome: Future[str]
    first: bool
    """It is the project's first sync, in a home with many projects."""
    told: bool = False
    """Its outcome has been returned."""

    def has_turn(self, now: datetime) -> bool:
        """Say whether it still counts among the polls that may run at once."""
        longest = _ROUND_SECONDS - 1 if self.outcome.done() else _LONGEST_TURN_SECONDS
        return abs(now - self.started).total_seconds() < longest

    def is_heavy(self, now: datetime) -> bool:
        """Say whether the others must wait for it. A first sync is followed by the first plan and the first runs."""
        return self.first and abs(now - self.started).total_seconds() < _LONGEST_TURN_SECONDS


_latest: dict[tuple[Path, str], dict[str, _Poll]] = defaultdict(dict)
"""The latest polls, by home and kind, then by project."""
_starting = Lock()


def poll_forge(project: Project, name: str, poll: Callable[[Project], None], patience: float | None = None) -> str:
    """Run `poll` if it is due, and say what happened.

    A poll that outlasts `patience` seconds goes on, and a later call returns its outcome.
    """
    polls = _latest[project.home.path, name]
    if (project.name not in polls or polls[project.name].told) and (why_not := _start(project, name, poll, polls)):
        return why_not
    current = polls[project.name]
    if not wait([current.outcome], patience).done:
        return f"{kind_of(project.settings).name} is being read, since {clock(current.started)}."
    current.told = True
    return current.outcome.result()


def _start(project: Project, name: str, poll: Callable[[Project], None], polls: dict[str, _Poll]) -> str | None:
    """Start a poll in a thread, or return why it does not start now."""
    if not project.repo_slug:
        return f"{repo_setting(project.settings)} is not set."
    memo = f"poll:{name}"
    with project.store.read() as ledger:
        now, last, projects = ledger.now, ledger.memo(memo, project=project.name), len(ledger.projects())
        down = ledger.project(project.name).down(FORGE, now)
        asked = [grant.poll_seconds for grant in ledger.grants(project.name) if grant.live(now)]
    if down:
        return f"{down.reason}; tries again at {clock(down.until)}."
    interval = min(asked, default=DEFAULT_POLL_SECONDS)
    if last and timedelta() <= now - datetime.fromisoformat(last) < timedelta(seconds=interval - 1):
        return f"{kind_of(project.settings).name} was read at {clock(datetime.fromisoformat(last))}."
    # Polls share one interpreter, so each lasts as long as all that run with it.
    share = max(math.ceil(projects * _ROUND_SECONDS / interval), _LEAST_AT_ONCE)
    with _starting:
        others = [each for other, each in polls.items() if other != project.name]
        if sum(each.has_turn(now) for each in others) >= share or any(each.is_heavy(now) for each in others):
            return "Other repositories are being read; this one follows."
        thread = ThreadPoolExecutor(1)
        first = not last and name == "issues" and projects > _FEW_PROJECTS
        polls[project.name] = _Poll(now, thread.submit(_run, project, poll, memo, now), first)
        thread.shutdown(wait=False)
    return None


def _run(project: Project, poll: Callable[[Project], None], memo: str, now: datetime) -> str:
    """Run a poll, record the outage or the recovery that it meets, and say how it went."""
    try:
        with project.forge.connected():
            poll(project)
    except Outage as outage:
        record_outage(project.store, project.name, outage, polling=True)
        return str(outage)
    record_recovery(project.store, project.name, polling=True)
    with project.store.write() as ledger:
        ledger.put_memo(memo, now.isoformat(), project=project.name)
    tasks = working_situation(project).tasks.values()
    troubles = [f"{task.name}: cannot {what}: {why}" for task in tasks for what, why in task.followup.troubles.items()]
    return "\n".join([f"{kind_of(project.settings).name} was read just now.", *troubles[:10]])
