"""The nightly window's opening, and the morning report at its end."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from subsched_dagster.core.board import Board, Status
from subsched_dagster.core.overview import Standing, overview
from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.operations.capacity import capacities
from subsched_dagster.operations.following import follow_pull_requests
from subsched_dagster.operations.queueing import sync_issues
from subsched_dagster.project import Project
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import code_span

MAX_WAITING = 50


def open_window(project: Project) -> str:
    with project.write() as ledger:
        ledger.record(project.name, "window_opened", "the nightly window is open")
        down = ledger.project(project.name).down("github", ledger.now)
    if not project.repo_slug or down:
        return "The window is open."
    try:
        sync_issues(project)
        follow_pull_requests(project)
    except Outage as outage:
        project.suffer(outage, polling=True)
        return f"The window is open. The sensors will sync once this passes: {outage}"
    return "The window is open, and the queue is in step with GitHub."


def write_due_report(project: Project) -> str | None:
    """The report on the last window that has ended, once, however late the daemon sees that."""
    if not (schedule := project.settings.schedule):
        return None
    with project.read() as ledger:
        start, end = schedule.last_finished(ledger.now)
        reported, first = ledger.project(project.name).reported_until, ledger.events(project.name, limit=1)
        if (reported and reported >= end) or not first or first[0].at > end:
            return None
        board, events = ledger.board(project.name, project.settings), ledger.events(project.name, since=start)
    zone = ZoneInfo(schedule.timezone)
    text = _report(board, events, start.astimezone(zone), end.astimezone(zone))
    path = project.folder / "reports" / f"{end:%Y-%m-%dT%H%M%SZ}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    with project.write() as ledger:
        ledger.put_project(ledger.project(project.name).but(reported_until=end))
        ledger.record(project.name, "morning_report", f"the morning report is at {path}", path=str(path))
    return text


def latest_report(project: Project) -> str:
    if not (reports := sorted(project.folder.glob("reports/*.md"))):
        raise SubschedError("there is no morning report yet; the daemon writes one when a `schedule` window ends")
    return reports[-1].read_text(encoding="utf-8")


def _report(board: Board, events: Sequence[Event], start: datetime, end: datetime) -> str:
    standings = overview(board)

    def after(kind: str) -> list[Standing]:
        keys = {event.key for event in events if event.kind == kind}
        return [standing for standing in standings if standing.task.key in keys]

    def having(*statuses: Status) -> list[Standing]:
        return [standing for standing in standings if standing.status in statuses]

    waiting = having(Status.READY, Status.WAITING_CAPACITY, Status.WAITING_DEPENDENCY, Status.BLOCKED, Status.RETRY)
    sections = {
        "Paused": [code_span(board.pause.reason)] if board.pause else None,
        "Pull requests opened": [
            _line(each, each.task.pr.url if each.task.pr else None) for each in after("pr_opened")
        ],
        "Complete": [_line(each) for each in after("completed")] or None,
        "Needs a human": [_line(each, code_span(each.reason or "", 600)) for each in having(Status.NEEDS_HUMAN)],
        "Failed, and held nothing up": [
            _line(each, code_span(each.reason or "", 600))
            for each in (*after("skipped"), *after("failed"))
            if each.status in (Status.SKIPPED, Status.FAILED)
        ]
        or None,
        "Still running": [_line(each) for each in standings if each.task.claim] or None,
        "Still waiting": [_line(each, code_span(each.reason or "ready")) for each in waiting[:MAX_WAITING]] or None,
        "Quota used": list(_quota(board, events)),
    }
    parts = [f"# {board.project.name}: {start:%a %d %b %H:%M} to {end:%a %d %b %H:%M %Z}"]
    for title, lines in sections.items():
        if lines is not None:
            parts += [f"## {title}", "\n".join(f"- {line}" for line in lines) or "None."]
    return "\n\n".join(parts) + "\n"


def _line(standing: Standing, detail: str | None = None) -> str:
    return f"{code_span(f'{standing.task.name} {standing.task.spec.title}')}{f': {detail}' if detail else ''}"


def _quota(board: Board, events: Iterable[Event]) -> Iterable[str]:
    calls = defaultdict(list)
    for event in events:
        if event.kind == "agent_call":
            calls[event.data["agent"]].append(event.data)
    for status in capacities(board):
        made = calls[status.agent]
        tokens, minutes = sum(call["tokens"] or 0 for call in made), sum(call["seconds"] for call in made) / 60
        windows = "".join(f"; {window.name} window at {window.used_percentage:.0f}%" for window in status.windows)
        rest = f"; {code_span(status.reason, 400)}" if status.reason else ""
        yield f"{status.agent}: {len(made)} calls, {minutes:.0f} min, {tokens:,} tokens{windows}{rest}"
