"""Opens the nightly window, and writes the morning report at its end."""

from zoneinfo import ZoneInfo

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.registry import kind_of
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.loops.syncing import sync_issues
from subsched_dagster.project import Project
from subsched_dagster.store.outages import record_outage
from subsched_dagster.views.morning_report import morning_report


def open_window(project: Project) -> str:
    """Record that the window is open, sync with the forge, and say how that went."""
    with project.store.write() as ledger:
        ledger.record(project.name, "window_opened", "the nightly window is open")
        down = ledger.project(project.name).down(FORGE, ledger.now)
    if not project.repo_slug or down:
        return "The window is open."
    try:
        project.forge.tracker.catch_up(afresh=True)
        sync_issues(project)
        follow_pull_requests(project)
    except Outage as outage:
        record_outage(project.store, project.name, outage, polling=True)
        return f"The window is open. The sensors will sync once this passes: {outage}"
    return f"The window is open, and the queue is in step with {kind_of(project.settings).name}."


def write_due_report(project: Project) -> str | None:
    """Write and return the report on the last window that has ended, however long ago. None if it has been written."""
    if not (schedule := project.settings.schedule):
        return None
    with project.store.read() as ledger:
        start, end = schedule.last_finished(ledger.now)
        reported, first = ledger.project(project.name).reported_until, ledger.events(project.name, limit=1)
        if (reported and reported >= end) or not first or first[0].at > end:
            return None
        situation, events = ledger.situation(project.name, project.settings), ledger.events(project.name, since=start)
    zone = ZoneInfo(schedule.timezone)
    text = morning_report(situation, events, start.astimezone(zone), end.astimezone(zone))
    path = project.folder / "reports" / f"{end:%Y-%m-%dT%H%M%SZ}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    with project.store.write() as ledger:
        ledger.put_project(ledger.project(project.name).but(reported_until=end))
        ledger.record(project.name, "morning_report", f"the morning report is at {path}", path=str(path))
    return text
