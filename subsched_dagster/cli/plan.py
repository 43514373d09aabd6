"""`subsched plan`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say, warn
from subsched_dagster.errors import InvalidInput, SubschedError


class BarrierName(StrEnum):
    strict = "strict"
    adaptive = "adaptive"
    eager = "eager"


def plan(
    context: Context,
    manifest: options.Manifest = None,
    issues_file: Annotated[Path | None, Option(help="Plan the issues that `gh issue list --json` printed.")] = None,
    slots: Annotated[int | None, Option(min=1, help="Tasks at once; by default execution.concurrency, else 4.")] = None,
    gate: Annotated[BarrierName | None, Option(case_sensitive=False, help="By default waves.gate.")] = None,
    order: Annotated[list[str] | None, Option(help="Try a cycle's tasks in this order: a,b. Repeatable.")] = None,
    trace: Annotated[
        bool, Option("--trace", help="Run the manifest's commands under strace to see their files.")
    ] = False,
    allow_native: options.Native = False,
    as_json: options.Json = False,
    mermaid: Annotated[bool, Option("--mermaid", help="Print a Mermaid diagram.")] = False,
    output: Annotated[Path | None, Option(help="Also write the JSON here, such as wave-plan.json.")] = None,
) -> None:
    """Show the waves, the critical path and the ETA. Queues and starts nothing."""
    from subsched_dagster.config.waves import each_once, normal_ref
    from subsched_dagster.operations.plans.plan_sources import manifest_backlog, settings_here
    from subsched_dagster.views import planning
    from subsched_dagster.views.plan_text import mermaid_lines, plan_lines

    if (manifest and issues_file) or (as_json and mermaid):
        raise InvalidInput("choose one of --manifest and --issues-file, and one of --json and --mermaid")
    if trace and not (manifest and allow_native):
        raise InvalidInput("--trace runs a manifest's commands, so it needs --manifest and --allow-native")
    try:
        orders = [each_once(tuple(normal_ref(key.strip()) for key in each.split(","))) for each in order or ()]
    except ValueError as error:
        raise InvalidInput(f"--order: {error}") from None
    directory = options.directory(context)
    if manifest:
        backlog = manifest_backlog(directory, manifest, warn, trace=trace)
    elif issues_file:
        backlog = planning.from_issue_list(issues_file, settings_here(directory, warn))
    else:
        backlog = planning.from_project(options.project_here(context), warn)
    forecast = planning.forecast(backlog, slots, gate.value if gate else None, orders)
    if output:
        try:
            output.write_text(forecast.as_json() + "\n")
        except OSError as error:
            raise SubschedError(f"cannot write {output}: {error.strerror}") from None
    if as_json:
        print(forecast.as_json())
    else:
        say("\n".join(mermaid_lines(forecast) if mermaid else plan_lines(forecast)))
    if forecast.needs_operator:
        raise Exit(1)
