"""Prints `status` for the terminal. It works from the report's JSON, so that a kept report needs no model."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

from subsched_dagster.glance import Report
from subsched_dagster.text import clock, display, one_line, printable, tail

COLOURS = {
    **dict.fromkeys(("COMPLETE", "READY_FOR_REVIEW"), "green"),
    **dict.fromkeys(("PLANNING", "PLAN_REVIEW", "REVISING", "PR_REVIEW", "IN_PROGRESS", "VERIFYING"), "cyan"),
    **dict.fromkeys(("NEEDS_HUMAN", "BLOCKED"), "red"),
    **dict.fromkeys(("WAITING_CAPACITY", "RETRY", "FAILED"), "yellow"),
    **dict.fromkeys(("SKIPPED", "CANCELLED"), "dim"),
}
NO_PROJECTS = "No projects. The first command that you run in a repository registers it."
_VERDICTS = {"failed": "red", "weakened": "red", "changed": "yellow", "proven": "green"}
_WORTH_A_LOOK = ("failed", "weakened", "changed")
_ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def show_status(report: Report, *, as_json: bool, verbose: bool) -> None:
    if as_json:
        print(json.dumps(report, indent=2))
        return
    lines = [*task_lines(report["tasks"], verbose=verbose), describe_outlook(report)]
    lines += [*capacity_lines(report["capacities"]), *_standstill_lines(report)]
    print("\n".join(filter(None, lines)))


def show_all(reports: Report, *, as_json: bool, verbose: bool) -> None:
    """Print every project's tasks, and then the agents that they share."""
    if as_json:
        print(json.dumps(reports, indent=2))
        return
    blocks = []
    for report in reports["projects"]:
        body = [*task_lines(report["tasks"], verbose=verbose), describe_outlook(report), *_standstill_lines(report)]
        blocks.append([*heading_lines(report), *([] if report["problem"] else body)])
    blocks.append(list(capacity_lines(reports["capacities"])))
    print("\n\n".join("\n".join(filter(None, block)) for block in blocks if block) or NO_PROJECTS)


def heading_lines(project: Report) -> Iterator[str]:
    """Yield a project's name and place, and its problem if it has one."""
    root = printable(project["root"]).replace("\n", " ")
    yield _coloured("  ".join(filter(None, [project["name"], project["repository"], root])), "bold")
    if project["problem"]:
        yield _coloured(f"  {one_line(project['problem'], 1000)}", "red")


def _standstill_lines(report: Report) -> Iterator[str]:
    for reason in report.get("outages", ()):
        if not any(reason in (task["reason"] or "") for task in report["tasks"]):
            yield _coloured(f"This may be out of date: {one_line(reason, 1000)}", "yellow")
    if (trouble := report.get("cluster_trouble")) and not any(
        trouble in (task["reason"] or "") for task in report["tasks"]
    ):
        yield _coloured(f"Lately in the cluster: {one_line(trouble, 1000)}", "yellow")
    for line in report.get("together", ()):
        yield _coloured(f"Together: {one_line(line, 1000)}", "yellow" if " clashes with " in line else None)
    if stop := report.get("merging_stopped"):
        yield _coloured(f"Merging has stopped: {one_line(stop, 1000)}", "red")
    if report["paused"]:
        yield _coloured(f"Scheduler PAUSED: {one_line(report['pause_reason'], 1000)}", "yellow")
        yield printable(tail(report["pause_output"] or "", 2000))
        yield "`subsched resume` goes on; `subsched resume --only KEY` runs just a task that mends the cause."


def task_lines(tasks: Sequence[Report], *, verbose: bool = False) -> Iterator[str]:
    """Yield the lines for each task, and then the counts. No line is wrapped, so a command in it can be copied."""
    names = max((len(display(task["key"])) for task in tasks), default=0)
    statuses = max((len(task["status"]) for task in tasks), default=0)
    coloured = {
        status: _coloured(status.ljust(statuses), COLOURS.get(status)) for status in {task["status"] for task in tasks}
    }
    for task in tasks:
        verdict = task.get("verdict")  # a report that 1.0.0 has kept has none
        more = "  " + _coloured(f"[{verdict}]", _VERDICTS.get(verdict, "dim")) if verdict else ""
        more += f" [PR #{task['pr']}]" if verbose and task["pr"] else ""
        more += f" (agent: {task['agent']})" if verbose and task["agent"] else ""
        yield f"{display(task['key']):{names}}  {coloured[task['status']]}  {one_line(task['title'])}{more}"
        if task["reason"]:
            yield f"{'':{names}}  {one_line(task['reason'], 1000)}"
        if (verdict in _WORTH_A_LOOK and task["status"] not in ("COMPLETE", "NEEDS_HUMAN")) or (verdict and verbose):
            yield f"{'':{names}}  {verdict}: {one_line(task['verdict_reason'], 1000)}"
        if verbose and task["stage"]:
            wave = "" if task["wave"] is None else f", wave {task['wave']}"
            needs = f", needs {', '.join(map(display, task['depends_on']))}" if task["depends_on"] else ""
            yield f"{'':{names}}  next stage {task['stage']}{wave}{needs}"
    yield counts(task["status"] for task in tasks)


def capacity_lines(capacities: Iterable[Report]) -> Iterator[str]:
    """Yield each agent's state and use of its quota, and why it cannot work if so."""
    for capacity in capacities:
        windows = [
            f"{window['name']} {window['used_percentage']:.0f}%"
            + (f" until {_local_time(window['reset_at'])}" if window["reset_at"] else "")
            for window in capacity["windows"]
        ]
        yield "  ".join([f"{capacity['agent']}: {capacity['state']}", *windows])
        if capacity["reason"]:
            yield _coloured(f"  {one_line(capacity['reason'], 1000)}", "yellow")


def describe_outlook(outlook: Report) -> str:
    """Return the waves and the ETA as one line, such as "Waves: 0 complete, 1-3 pending. ETA ..."."""
    waves = groupby(outlook["waves"], lambda wave: wave["status"])
    spans = [(status, [wave["wave_index"] for wave in group]) for status, group in waves]
    words = ", ".join(f"{span[0]}{f'-{span[-1]}' if span[1:] else ''} {status}" for status, span in spans)
    eta = f". ETA {_local_time(outlook['estimated_completion_at'])}" if outlook["estimated_completion_at"] else ""
    return f"Waves: {words}{eta}" if words else ""


def counts(statuses: Iterable[str]) -> str:
    """Return how many tasks have each status, such as "3 READY, 1 COMPLETE"."""
    return ", ".join(f"{count} {status}" for status, count in Counter(statuses).most_common()) or "No tasks."


def _local_time(instant: str) -> str:
    return clock(datetime.fromisoformat(instant))


def _coloured(text: str, colour: str | None) -> str:
    """Return the text in a colour, if the output is a terminal that allows one."""
    plain = not colour or not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\x1b[{_ANSI[colour or '']}m{text}\x1b[0m"
