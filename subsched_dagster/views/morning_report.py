"""Writes the morning report: what a night has delivered, and what waits for a person."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from subsched_dagster.lifecycle.status import Status
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import code_span, count
from subsched_dagster.views.capacity import capacities
from subsched_dagster.views.together import together

MAX_WAITING = 50


def latest_report(project: Project) -> str:
    """Return the report on the schedule's last window. Without one, report on the last 24 hours as things stand."""
    if project.settings.schedule and (reports := sorted(project.folder.glob("reports/*.md"))):
        return reports[-1].read_text(encoding="utf-8")
    with project.store.read() as ledger:
        start, end = ledger.now - timedelta(days=1), ledger.now
        situation, events = ledger.situation(project.name, project.settings), ledger.events(project.name, since=start)
    return morning_report(situation, events, start.astimezone(), end.astimezone())


def morning_report(situation: Situation, events: Sequence[Event], start: datetime, end: datetime) -> str:
    """Return the report, as Markdown, of the window from `start` to `end`, whose events are given."""
    views, stop = overview(situation), situation.project.merging.stop

    def after(kind: str) -> list[TaskView]:
        keys = {event.key for event in events if event.kind == kind}
        return [view for view in views if view.task.key in keys]

    def having(*statuses: Status) -> list[TaskView]:
        return [view for view in views if view.status in statuses]

    waiting = having(Status.READY, Status.WAITING_CAPACITY, Status.WAITING_DEPENDENCY, Status.BLOCKED, Status.RETRY)
    sections = {
        "Paused": [code_span(situation.pause.reason)] if situation.pause else None,
        "Merging has stopped": [code_span(stop.with_cure, 800)] if stop else None,
        "Pull requests opened": [
            _line(each, each.task.pr.url if each.task.pr else None) + _verdict(each) for each in after("pr_opened")
        ],
        "Together": [code_span(line, 800) for line in together(situation)] or None,
        "Complete": [_line(each) + _verdict(each) for each in after("completed")] or None,
        "Needs a human": [_line(each, code_span(each.reason or "", 600)) for each in having(Status.NEEDS_HUMAN)],
        "Failed, and held nothing up": [
            _line(each, code_span(each.reason or "", 600))
            for each in (*after("skipped"), *after("failed"))
            if each.status in (Status.SKIPPED, Status.FAILED)
        ]
        or None,
        "Still running": [_line(each) for each in views if each.task.claim] or None,
        "Still waiting": [_line(each, code_span(each.reason or "ready")) for each in waiting[:MAX_WAITING]] or None,
        "Quota used": list(_quota(situation, events)),
    }
    parts = [f"# {situation.project.name}: {start:%a %d %b %H:%M} to {end:%a %d %b %H:%M %Z}"]
    for title, lines in sections.items():
        if lines is not None:
            parts += [f"## {title}", "\n".join(f"- {line}" for line in lines) or "None."]
    return "\n\n".join(parts) + "\n"


def _line(view: TaskView, detail: str | None = None) -> str:
    return f"{code_span(f'{view.task.name} {view.task.spec.title}')}{f': {detail}' if detail else ''}"


def _verdict(view: TaskView) -> str:
    if not (evidence := view.task.evidence):
        return ""
    why = f": {code_span(evidence.reason, 600)}" if evidence.verdict in ("weakened", "changed") else ""
    return f" (**{evidence.verdict}**{why})"


def _quota(situation: Situation, events: Iterable[Event]) -> Iterable[str]:
    """Yield each agent's calls, time and tokens in these events, and the state of its quota."""
    calls = defaultdict(list)
    for event in events:
        if event.kind == "agent_call":
            calls[event.data["agent"]].append(event.data)
    for status in capacities(situation):
        made = calls[status.agent]
        tokens, minutes = sum(call["tokens"] or 0 for call in made), sum(call["seconds"] for call in made) / 60
        windows = "".join(f"; {window.name} window at {window.used_percentage:.0f}%" for window in status.windows)
        cooldown = f"; {code_span(status.reason, 400)}" if status.reason else ""
        yield f"{status.agent}: {count(len(made), 'call')}, {minutes:.0f} min, {tokens:,} tokens{windows}{cooldown}"
