"""Puts the metrics in words: for the terminal, and as Markdown with a timeline."""

from datetime import timedelta
from itertools import groupby

from subsched_dagster.project import Project
from subsched_dagster.text import code_span, display
from subsched_dagster.views.metrics import Metrics

MAX_TIMELINE = 2000
_BOOKKEEPING = ("updated", "dispatched", "agent_call")


def sections(found: Metrics) -> dict[str, dict[str, str]]:
    """Return each section's rows by its title, as names and values that a person can read."""
    groups = found.model_dump(exclude={"stages"})
    worded = {name.capitalize(): dict(_row(*item) for item in group.items()) for name, group in groups.items()}
    stages = {
        stage: f"{_duration(time.total_seconds)} in {time.runs} runs, {_duration(time.mean_seconds)} each"
        for stage, time in found.stages.items()
    }
    return worded | ({"Time per stage": stages} if stages else {})


def markdown(project: Project, found: Metrics) -> str:
    """Return the metrics as tables, followed by the latest events day by day."""
    parts = [f"# Metrics of {project.name}"]
    for title, rows in sections(found).items():
        table = ["| Measure | Value |", "|---|---|", *(f"| {name} | {value} |" for name, value in rows.items())]
        parts += [f"## {title}", "\n".join(table)]
    with project.store.read() as ledger:
        events = [event for event in ledger.events(project.name) if event.message and event.kind not in _BOOKKEEPING]
    parts += ["## Timeline", f"The last {min(len(events), MAX_TIMELINE):,} of {len(events):,} events, in UTC."]
    for day, those in groupby(events[-MAX_TIMELINE:], lambda event: event.at.date()):
        lines = (
            f"- {event.at:%H:%M:%S} {f'{code_span(display(event.key))} ' if event.key else ''}"
            + code_span(f"started {event.message}" if event.kind == "started" else event.message, 400)
            for event in those
        )
        parts += [f"### {day}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def _row(key: str, value: float | list[str] | None) -> tuple[str, str]:
    name = key.removesuffix("_seconds").replace("_", " ")
    if value is None:
        return name, "n/a"
    if isinstance(value, list):
        return name, ", ".join(value) or "none"
    if key.endswith("_seconds"):
        return name, _duration(value)
    return name, f"{value:.1%}" if key.endswith("_rate") else f"{value:,}"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
