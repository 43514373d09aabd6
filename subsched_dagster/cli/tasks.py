"""The commands with which a person pauses the queue, or acts on one task."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say, warn
from subsched_dagster.errors import SubschedError

if TYPE_CHECKING:
    from subsched_dagster.project import Project


@contextmanager
def _steering(context: Context) -> Iterator["Project"]:
    """Yield the project for a change, and then prepare the report that the next `status` shows."""
    from subsched_dagster.views.status import keep_status

    yield (project := options.project_here(context))
    keep_status(project)


def pause(context: Context) -> None:
    """Start nothing more in this repository. Running work goes on."""
    from subsched_dagster.operations import control

    with _steering(context) as project:
        say(control.pause(project))


def resume(
    context: Context,
    only: Annotated[
        str | None, Option(metavar="KEY", parser=options.task_key, help="Run just this task until it is complete.")
    ] = None,
) -> None:
    """End a pause."""
    from subsched_dagster.operations import control

    with _steering(context) as project:
        say(control.resume(project, only))


def cancel(context: Context, key: options.Key) -> None:
    """Stop a task and keep its work."""
    from subsched_dagster.operations import control

    with _steering(context) as project:
        say(control.cancel(project, key))


def uncancel(context: Context, key: options.Key) -> None:
    """Queue a cancelled task again. One that waited for you waits again."""
    from subsched_dagster.operations import control

    with _steering(context) as project:
        say(control.uncancel(project, key))


def resolve(
    context: Context,
    key: options.Key,
    note: Annotated[str, Option(help="Your answer or instruction. The agent sees it.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Check that it can be resolved, and change nothing.")] = False,
) -> None:
    """Queue a task that needs a human again."""
    from subsched_dagster.operations import control

    if not note.strip():
        raise SubschedError("--note is empty; say what has changed, or what the agent should do")
    with _steering(context) as project:
        say(control.resolve(project, key, note, dry_run=dry_run))


def approve(context: Context, key: options.Key) -> None:
    """Approve a task's plan, its change to protected paths, or an outsider's text, as it is now."""
    from subsched_dagster.operations import control

    with _steering(context) as project:
        say(control.approve(project, key))


def pick(
    context: Context,
    key: options.Key,
    slot: Annotated[int | None, Argument(help="The winner. Without it, the candidates are only shown.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare a competition's candidates, or choose the winner."""
    from subsched_dagster.operations import control
    from subsched_dagster.views.candidates import candidates
    from subsched_dagster.views.status import keep_status

    project = options.project_here(context)
    if slot is not None:
        say(control.pick(project, key, slot))
        keep_status(project)
    elif as_json:
        print(json.dumps({"candidates": [each.model_dump() for each in candidates(project, key)]}, indent=2))
    else:
        for each in candidates(project, key):
            say(f"Slot {each.slot}", "bold")
            say("".join(f"  {name}: {text}\n" for name, text in each.standing.items() if text) + f"\n{each.diff}\n")


def checkout(
    context: Context,
    key: options.Key,
    slot: Annotated[int | None, Option(min=1, help="Copy this candidate of a competition.")] = None,
) -> None:
    """Copy a task's work, unfinished changes included, to .ai/worktrees, and print the path."""
    from subsched_dagster.operations.checkout import checkout as copy_work

    path, notice = copy_work(options.project_here(context), key, slot)
    if notice:
        warn(notice)
    say(str(path))
