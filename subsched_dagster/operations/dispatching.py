"""Turns the dispatch decision into reservations, and polls GitHub when it is time."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta

from subsched_dagster.core.board import clock
from subsched_dagster.core.dispatch import Dispatch, decide
from subsched_dagster.core.grant import DEFAULT_POLL_SECONDS
from subsched_dagster.core.task import Task
from subsched_dagster.errors import Outage
from subsched_dagster.project import Project
from subsched_dagster.stages.claim import reserve


def reserve_next(project: Project) -> list[tuple[Task, Dispatch]] | str:
    """The reservations made, or why there are none."""
    decision = decide(project.board())
    if not decision.dispatches:  # the usual tick takes no write lock
        reasons = Counter(wait.reason for wait in decision.waits.values()).most_common(5)
        return "\n".join(f"{count} × {reason}" for reason, count in reasons) or "No task is waiting."  # noqa: RUF001
    with project.write() as ledger:
        board = ledger.board(project.name, project.settings)
        return [(reserve(ledger, board, dispatch), dispatch) for dispatch in decide(board).dispatches]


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
    interval = timedelta(seconds=min(asked, default=DEFAULT_POLL_SECONDS) - 1)
    if last and timedelta() <= now - datetime.fromisoformat(last) < interval:
        return f"GitHub was read at {clock(datetime.fromisoformat(last))}."
    try:
        poll(project)
    except Outage as outage:
        project.suffer(outage, polling=True)
        return str(outage)
    project.recover(polling=True)
    with project.write() as ledger:
        ledger.put_memo(memo, now.isoformat())
    return "GitHub was read just now."
