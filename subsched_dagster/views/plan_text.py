"""Shows a plan as text for a person, or as a diagram."""

from collections.abc import Sequence
from typing import get_args

from subsched_dagster.config.waves import Barrier
from subsched_dagster.forges.specs import HOW_TO_DEPEND
from subsched_dagster.graph.model import NEEDS, EdgeType
from subsched_dagster.scheduling.simulation import makespan, simulate
from subsched_dagster.text import display, head, one_line
from subsched_dagster.views.planning import Forecast


def plan_lines(forecast: Forecast) -> list[str]:
    """Return the waves, the critical path, the ETA under each barrier, and what needs a second look."""
    plan = forecast.plan
    if not plan.nodes:
        return ["There is nothing to plan."]
    lines = [f"Wave {index}: {_names(keys)}" for index, keys in enumerate(forecast.waves)]
    if path := plan.critical_path():
        lines += ["", f"Critical path, {_duration(plan.remaining_ms[path[0]])}: {_names(path, ' → ')}"]
        lines.append(f"A competition pays most for: {_names(forecast.worth_competing)}")
        lines.append(f"ETA with {forecast.slots} at once, not counting waits for quota or merges:")
        for barrier in get_args(Barrier):
            duration = _duration(makespan(simulate(plan, forecast.slots, barrier)))
            lines.append(f"  {barrier:9}{duration}{'  (in use)' if barrier == forecast.gate else ''}")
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


def mermaid_lines(forecast: Forecast) -> list[str]:
    """Return a Mermaid flowchart with a box for each wave. An edge that only orders two tasks is dotted."""
    plan = forecast.plan
    ids = {key: f"t{number}" for number, key in enumerate(plan.nodes)}

    def node(key: str) -> str:
        title = forecast.tasks[key].spec.title if key in forecast.tasks else key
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


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if not minutes:
        return f"{milliseconds / 1000:.1f} s"
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {seconds} s"
