"""`subsched plan`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args

from typer import Context, Exit, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say, warn
from subsched_dagster.config.waves import Barrier, each_once, normal_ref
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.forges.specs import HOW_TO_DEPEND
from subsched_dagster.graph.model import NEEDS, EdgeType
from subsched_dagster.operations.plans.plan_sources import manifest_backlog, settings_here
from subsched_dagster.scheduling.simulation import makespan, simulate
from subsched_dagster.text import display, head, one_line
from subsched_dagster.views import planning


class GateName(StrEnum):
    strict = "strict"
    adaptive = "adaptive"
    eager = "eager"


def plan(
    context: Context,
    manifest: options.Manifest = None,
    issues_file: Annotated[Path | None, Option(help="Plan the issues that `gh issue list --json` printed.")] = None,
    slots: Annotated[int | None, Option(min=1, help="Tasks at once; by default execution.concurrency, else 4.")] = None,
    gate: Annotated[GateName | None, Option(case_sensitive=False, help="By default waves.gate.")] = None,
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
        say("\n".join(_diagram(forecast, backlog) if mermaid else _for_people(forecast)))
    if forecast.needs_operator:
        raise Exit(1)


def _for_people(forecast: planning.Forecast) -> list[str]:
    plan = forecast.plan
    if not plan.nodes:
        return ["There is nothing to plan."]
    lines = [f"Wave {index}: {_names(keys)}" for index, keys in enumerate(forecast.waves)]
    if path := plan.critical_path():
        lines += ["", f"Critical path, {_length(plan.remaining_ms[path[0]])}: {_names(path, ' → ')}"]
        lines.append(f"A competition pays most for: {_names(forecast.worth_competing)}")
        lines.append(f"ETA with {forecast.slots} at once, not counting waits for quota or merges:")
        for gate in get_args(Barrier):
            length = _length(makespan(simulate(plan, forecast.slots, gate)))
            lines.append(f"  {gate:9}{length}{'  (in use)' if gate == forecast.gate else ''}")
    notes = [
        f"{display(edge.after)} goes after {display(edge.before)}: {edge.type} on {edge.path} ({edge.confidence})"
        for edge in plan.edges
        if edge.type is not EdgeType.EXPLICIT
    ]
    notes += [f"{display(key)} waits for {ref}, which is outside the plan" for key, ref in forecast.external]
    lines += ["", *notes[:50]] if notes else []
    lines += [f"… and {len(notes) - 50} more, which --json lists"] if notes[50:] else []
    if unread := forecast.unread:
        lines += ["", f"These look like dependencies, but were not read as such; if one is meant, {HOW_TO_DEPEND}:"]
        lines += [f'  {display(key)}: "{sentence}"' for key, sentence in unread[:50]]
        lines += [f"  … and {len(unread) - 50} more, which --json lists"] if unread[50:] else []
    for cycle in plan.cycles:
        endings = {
            "edge_removed": f"dropped the edge that {cycle.removed.path if cycle.removed else ''} implied",
            "serialization_point": f"runs in your order, {_names(cycle.members)}",
            "user_required": f"remove an edge, or choose an order: dependencies.order: [[{', '.join(cycle.members)}]]",
        }
        lines.append(f"Cycle {_names(cycle.path, ' → ')}: {endings[cycle.resolution]}")
    return lines + ([f"Held: {_names([key for key in plan.nodes if key in plan.held])}"] if plan.held else [])


def _diagram(forecast: planning.Forecast, backlog: planning.Backlog) -> list[str]:
    plan = forecast.plan
    ids = {key: f"t{number}" for number, key in enumerate(plan.nodes)}

    def node(key: str) -> str:
        title = backlog.tasks[key].spec.title if key in backlog.tasks else key
        label = one_line(display(key) if title == key else f"{display(key)} {title}", 60)
        escaped = "".join(c if c.isalnum() or c in " -_.,/" else f"#{ord(c)};" for c in label)
        return f'{ids[key]}["{escaped}"]'

    lines = ["flowchart LR"]
    groups = {f"Wave {index}": keys for index, keys in enumerate(forecast.waves)}
    for number, (name, keys) in enumerate((groups | {"Held": [key for key in plan.nodes if key in plan.held]}).items()):
        lines += [f'  subgraph g{number}["{name}"]', *(f"    {node(key)}" for key in keys), "  end"] if keys else []
    lines += [
        f"  {ids[edge.before]} {'-->' if edge.type in NEEDS else '-.->'} {ids[edge.after]}" for edge in plan.edges
    ]
    return lines + [f"  style {ids[key]} stroke-width:3px" for key in plan.critical_path()]


def _names(keys: Sequence[str], between: str = ", ") -> str:
    return head(between.join(map(display, keys)), 1000)


def _length(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if not minutes:
        return f"{milliseconds / 1000:.1f} s"
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {seconds} s"
