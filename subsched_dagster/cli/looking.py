"""The commands that show things and change nothing."""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Annotated

from typer import Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.sessions import announce
from subsched_dagster.cli.status_text import show_all, show_status
from subsched_dagster.home import Home
from subsched_dagster.text import display, one_line

Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing what is new.")]
JsonLines = Annotated[bool, Option("--json", help="Print JSON Lines.")]


def status(
    context: Context,
    as_json: options.Json = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Add each task's agent, stage, wave and needs.")] = False,
    everywhere: Annotated[bool, Option("--all", help="Show every registered repository.")] = False,
) -> None:
    """Show each task, why it waits, and each agent's capacity."""
    from subsched_dagster.views.projects import status_of_all
    from subsched_dagster.views.status import status as read_status

    if everywhere:
        show_all(status_of_all(Home.locate()), as_json=as_json, verbose=verbose)
        return
    with options.failing_with_1():
        found = read_status(options.project_here(context))
    show_status(found.model_dump(mode="json"), as_json=as_json, verbose=verbose)


def explain(context: Context, key: options.Key, as_json: options.Json = False, config: options.Config = None) -> None:
    """Say why a task is or is not running, and what would change that."""
    options.collect_rarely()
    from subsched_dagster.views import explaining

    with options.failing_with_1():
        found = explaining.explain(options.project_here(context, config), key)
    if as_json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    say(f"{display(key)}  {found.current_status}  {one_line(found.title)}", "bold")
    for reason in found.reasons:
        say(f"Why: {one_line(reason, 2000)}")
    if found.dispatchable:
        say(f"Under a grant it starts now{f', with {found.selected_provider}' if found.selected_provider else ''}.")
    if found.evidence:
        say("Verdict " + "\n".join(found.evidence.lines()))
    for action in found.operator_actions:
        say(f"To do: {one_line(action, 2000)}")
    for warning in found.warnings:
        say(f"Warning: {one_line(warning, 2000)}", "yellow")


def logs(context: Context, key: options.Key, follow: Follow = False, as_json: JsonLines = False) -> None:
    """Show a task's transcripts and gate output."""
    from subsched_dagster.views.logs import log_lines

    for name, lines in groupby(log_lines(options.project_here(context), key, follow=follow), lambda line: line.log):
        if not as_json:
            say(f"==> {name}", "bold")
        for line in lines:
            print(json.dumps(asdict(line)) if as_json else line.text, flush=follow)


def events(context: Context, follow: Follow = False, _as_json: JsonLines = True) -> None:
    """Print the progress events as JSON Lines."""
    from subsched_dagster.views.watching import progress_events

    for event in progress_events(options.project_here(context), follow=follow):
        print(
            json.dumps({"id": event.id, "event": event.kind, "timestamp": event.at.isoformat(), **event.data}),
            flush=True,
        )


def report(context: Context, as_json: options.Json = False) -> None:
    """Print the last window's morning report, or without a schedule that of the last 24 hours."""
    from subsched_dagster.views.morning_report import latest_report

    text = latest_report(options.project_here(context))
    say(json.dumps({"markdown": text}) if as_json else text)


def dashboard(
    context: Context,
    port: options.Port = 8080,
    host: options.Host = "127.0.0.1",
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    interval: Annotated[float, Option(help="Seconds between checks that the daemon is up.")] = 2,
    login: options.Login = False,
    url: options.Url = None,
) -> None:
    """Open the board, with Dagster's UI beside it, until stopped. It grants nothing."""
    from subsched_dagster.operations.serving import serve_dashboard
    from subsched_dagster.runtime.ui_address import UiAddress

    address, project = UiAddress(port, host, login, url), options.project_here(context)
    with suppress(KeyboardInterrupt):
        ready = partial(announce, project.home, address, open_browser=not no_browser)
        serve_dashboard(project, address, interval, ready=ready, say=say)
