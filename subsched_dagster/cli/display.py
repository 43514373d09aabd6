"""What the terminal shows. Text from issues and agents is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from subsched_dagster.cli.status_text import COLOURS, capacity_lines, counts, describe_outlook, task_lines
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import display, one_line, printable
from subsched_dagster.views.capacity import CapacityStatus
from subsched_dagster.views.status import TaskStatus, task_status
from subsched_dagster.views.watching import Progress

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_LIVE_ROWS = 12


def say(text: str, style: str | None = None) -> None:
    console.print(printable(text), style=style)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_tasks(tasks: Sequence[TaskStatus]) -> None:
    print(*task_lines([task.model_dump(mode="json") for task in tasks]), sep="\n", flush=True)


def show_capacities(capacities: Sequence[CapacityStatus]) -> None:
    print(*capacity_lines(each.model_dump(mode="json") for each in capacities), sep="\n")


def show_live(updates: Iterable[Progress]) -> Progress:
    """Prints each event, and on a terminal keeps a table of the running tasks beneath. Returns the last."""
    with Live(console=console, auto_refresh=False, transient=True) as live:
        problem = None
        for progress in updates:
            if (current := progress.problem or progress.full_disk) and current != problem:
                say(f"Nothing starts until this is mended: {current}", "red")
            problem = current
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


def _board(progress: Progress) -> Group:
    table = Table.grid(padding=(0, 2))
    unfinished = [view for view in progress.views if not view.task.complete]
    for view in sorted(unfinished, key=lambda view: view.task.claim is None)[:_LIVE_ROWS]:
        task = task_status(view)
        about = Text(one_line(task.reason or task.title), "dim", no_wrap=True, overflow="ellipsis")
        table.add_row(Text(display(task.key)), Text(task.status, COLOURS.get(task.status, "")), task.agent, about)
    totals = Text(counts(view.status for view in progress.views), "bold")
    return Group(Text(), table, totals, Text(describe_outlook(progress.outlook.model_dump(mode="json"))))
