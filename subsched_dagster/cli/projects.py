"""`subsched projects`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.status_text import NO_PROJECTS, heading_lines
from subsched_dagster.home import Home

app = Typer(rich_markup_mode=None)
Which = Annotated[str, Argument(metavar="NAME|PATH", help="A project's name, or where its checkout is or was.")]


@app.callback(invoke_without_command=True)
def show(context: Context, as_json: options.Json = False) -> None:
    """List the registered repositories, or forget or move one."""
    from subsched_dagster.views import projects

    if context.invoked_subcommand:
        return
    found = [entry.model_dump(mode="json") for entry in projects.entries(Home.locate())]
    if as_json:
        print(json.dumps({"projects": found}, indent=2))
        return
    for entry in found:
        print(*heading_lines(entry), sep="\n")
        grant = "granted" if entry["granted"] else "no grant"
        print(f"  tasks: {entry['tasks']}, unfinished: {entry['unfinished']}, running: {entry['running']}; {grant}")
    if not found:
        say(NO_PROJECTS)


@app.command()
def forget(project: Which) -> None:
    """Drop a project's queue, history and standing grant. Its checkout and its work stay on disk."""
    from subsched_dagster.operations import roster

    gone = roster.forget(Home.locate(), project)
    say(f"Forgot {gone.name}. Unfinished tasks: {gone.unfinished}.")
    if gone.revoked:
        say("Its standing grant has ended.")
    if gone.open_pull_requests:
        say(f"Pull requests that stay open, and are no longer followed: {gone.open_pull_requests}.")
    if gone.folder:
        say(f"Its workspaces, commits and logs stay in {gone.folder}; delete that when you no longer need them.")


@app.command()
def move(
    project: Which,
    directory: Annotated[Path, Argument(help="Where the checkout is now.")],
    new_address: Annotated[
        bool, Option("--new-address", help="The forge has moved too, to the api_url in the settings.")
    ] = False,
) -> None:
    """Go on with a project's queue and standing grant in a checkout that has moved, or in a new clone."""
    from subsched_dagster.operations import roster

    state = roster.move(Home.locate(), project, directory, new_address=new_address)
    forge = f", with its issues at {state.issues_api}" if new_address and state.issues_api else ""
    say(f"{state.name} is now at {state.root}{forge}.")
