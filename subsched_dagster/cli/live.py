"""Shows the tasks in the terminal while the daemon works on them."""

from collections.abc import Iterable

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from subsched_dagster.cli.display import console, say
from subsched_dagster.cli.status_text import COLOURS, counts, describe_outlook, task_lines
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.text import display, one_line
from subsched_dagster.views.status import task_status
from subsched_dagster.views.watching import Progress, describe_event

_LIVE_ROWS = 12


def show_tasks(views: Iterable[TaskView]) -> None:
    """Print these tasks as `status` does."""
    print(*task_lines([task_status(view).model_dump(mode="json") for view in views]), sep="\n", flush=True)


def show_live(updates: Iterable[Progress]) -> Progress:
    """Print each event as it comes, and return the last update. A terminal also gets a table of the tasks."""
    with Live(console=console(), auto_refresh=False, transient=True) as live:
        problem = None
        for progress in updates:
            if (current := progress.problem or progress.full_disk) and current != problem:
                say(f"Nothing starts until this is mended: {current}", "red")
            problem = current
            for event in progress.events:
                if words := describe_event(event):
                    subject = f"{display(event.key)}  " if event.key else ""
                    say(f"{event.at.astimezone():%H:%M:%S}  {subject}{one_line(words, 1000)}")
            if console().is_terminal:
                live.update(_running_table(progress), refresh=True)
    return progress


def _running_table(progress: Progress) -> Group:
    """Return the live table: the first unfinished tasks with the running ones on top, the counts and the ETA."""
    table = Table.grid(padding=(0, 2))
    unfinished = [view for view in progress.views if not view.task.complete]
    for view in sorted(unfinished, key=lambda view: view.task.claim is None)[:_LIVE_ROWS]:
        task = task_status(view)
        about = Text(one_line(task.reason or task.title), "dim", no_wrap=True, overflow="ellipsis")
        table.add_row(Text(display(task.key)), Text(task.status, COLOURS.get(task.status, "")), task.agent, about)
    totals = Text(counts(view.status for view in progress.views), "bold")
    return Group(Text(), table, totals, Text(describe_outlook(progress.outlook.model_dump(mode="json"))))
