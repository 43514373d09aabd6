"""What the terminal shows. Text from issues and agents is never read as markup."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from subsched_dagster.core.board import Status, clock
from subsched_dagster.core.task import display
from subsched_dagster.operations.capacity import CapacityStatus
from subsched_dagster.operations.status import Outlook, TaskStatus, task_status
from subsched_dagster.operations.watching import Progress
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import one_line, printable

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_LIVE_ROWS = 12
_COLOURS = {
    Status.COMPLETE: "green",
    Status.READY_FOR_REVIEW: "green",
    **dict.fromkeys((Status.PLANNING, Status.PLAN_REVIEW, Status.REVISING, Status.PR_REVIEW), "cyan"),
    Status.IN_PROGRESS: "cyan",
    Status.VERIFYING: "cyan",
    Status.NEEDS_HUMAN: "bold red",
    Status.BLOCKED: "red",
    Status.WAITING_CAPACITY: "yellow",
    Status.RETRY: "yellow",
    Status.FAILED: "yellow",
    Status.SKIPPED: "dim",
    Status.CANCELLED: "dim",
}


def say(text: str, style: str | None = None) -> None:
    console.print(printable(text), style=style)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_tasks(tasks: Sequence[TaskStatus]) -> None:
    """A line a task, never cut, so that it can be searched and its commands copied."""
    names = max((len(display(task.key)) for task in tasks), default=0)
    statuses = max((len(task.status) for task in tasks), default=0)
    lines = []
    for task in tasks:
        status = (task.status.ljust(statuses), _COLOURS.get(task.status, ""))
        lines.append(Text.assemble(display(task.key).ljust(names), "  ", status, "  ", one_line(task.title)))
        if task.reason:
            lines.append(Text(f"{'':{names}}  {one_line(task.reason, 1000)}", "dim"))
    console.print(Text("\n").join([*lines, Text(_counts(task.status for task in tasks))]))


def show_capacities(capacities: Sequence[CapacityStatus]) -> None:
    for capacity in capacities:
        windows = [
            f"{window.name} {window.used_percentage:.0f}%"
            + (f" until {clock(window.reset_at)}" if window.reset_at else "")
            for window in capacity.windows
        ]
        say("  ".join([f"{capacity.agent}: {capacity.state}", *windows]))
        if capacity.reason:
            say(f"  {one_line(capacity.reason, 1000)}", "yellow")


def show_live(updates: Iterable[Progress]) -> Progress:
    """Prints each event, and on a terminal keeps a table of the running tasks beneath. Returns the last."""
    with Live(console=console, auto_refresh=False, transient=True) as live:
        problem = None
        for progress in updates:
            if progress.problem and progress.problem != problem:
                say(f"Nothing starts until this is mended: {progress.problem}", "red")
            problem = progress.problem
            for event in progress.events:
                if words := _wording(event):
                    subject = f"{display(event.key)}  " if event.key else ""
                    say(f"{event.at.astimezone():%H:%M:%S}  {subject}{one_line(words, 1000)}")
            if console.is_terminal:
                live.update(_board(progress), refresh=True)
    return progress


def _wording(event: Event) -> str | None:
    if event.kind == "WAVE_STARTED":
        return f"wave {event.data['wave_index']} starts: {', '.join(map(display, event.data['wave_tasks'][:20]))}"
    if event.kind == "WAVE_COMPLETED":
        return f"wave {event.data['wave_index']} ends: {event.data['status']}"
    return None if event.kind in ("queued", "updated", "dispatched", "agent_call") else event.message


def describe_outlook(outlook: Outlook) -> str:
    waves = groupby(outlook.waves, lambda wave: wave.status)
    spans = [(status, [wave.wave_index for wave in group]) for status, group in waves]
    words = ", ".join(f"{span[0]}{f'-{span[-1]}' if span[1:] else ''} {status}" for status, span in spans)
    eta = f". ETA {clock(outlook.estimated_completion_at)}" if outlook.estimated_completion_at else ""
    return f"Waves: {words}{eta}" if words else ""


def _board(progress: Progress) -> Group:
    table = Table.grid(padding=(0, 2))
    unfinished = [standing for standing in progress.standings if not standing.task.complete]
    for standing in sorted(unfinished, key=lambda standing: standing.task.claim is None)[:_LIVE_ROWS]:
        task = task_status(standing)
        about = Text(one_line(task.reason or task.title), "dim", no_wrap=True, overflow="ellipsis")
        table.add_row(Text(display(task.key)), Text(task.status, _COLOURS.get(task.status, "")), task.agent, about)
    counts = Text(_counts(standing.status for standing in progress.standings), "bold")
    return Group(Text(), table, counts, Text(describe_outlook(progress.outlook)))


def _counts(statuses: Iterable[Status]) -> str:
    return ", ".join(f"{count} {status}" for status, count in Counter(statuses).most_common()) or "No tasks."
