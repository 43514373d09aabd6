"""`subsched capacity`."""

import json
from typing import Annotated

from typer import Argument, Context, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.status_text import capacity_lines

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: Context, as_json: options.Json = False) -> None:
    """Show each agent's use of its quota, and when it resets."""
    from subsched_dagster.views.capacity import capacities

    if context.invoked_subcommand:
        return
    found = [each.model_dump(mode="json") for each in capacities(options.project_here(context).situation())]
    if as_json:
        print(json.dumps({"capacities": found}, indent=2))
    else:
        print(*capacity_lines(found), sep="\n")


@app.command()
def clear(context: Context, agent: Annotated[str, Argument(help="claude, codex or a command agent's name.")]) -> None:
    """End an agent's rest, in every repository. After a stop for paid usage, turn extra usage off first."""
    from subsched_dagster.operations import capacity

    say(capacity.clear(options.project_here(context), agent))
