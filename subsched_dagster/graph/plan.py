"""From tasks to a plan: edges, cycles, waves and the critical path. Equal input gives an equal plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.graph.cycles import JOIN, drop_uncertain_edges, explicit_cycles, serialize
from subsched_dagster.graph.digraph import Digraph
from subsched_dagster.graph.inference import Writers, implied_edges
from subsched_dagster.graph.model import (
    NEEDS,
    Cycle,
    Edge,
    EdgeType,
    Node,
    TooManyEdges,
    WriteConflict,
    key_order,
)
from subsched_dagster.graph.waves import form_waves


@dataclass(frozen=True)
class Plan:
    nodes: Mapping[str, Node]
    """The tasks, and the joins of confirmed cycles."""
    edges: Sequence[Edge]
    waves: Mapping[str, int]
    """From 0, in an order that every edge follows. A held task has none."""
    held: Mapping[str, Cycle]
    """The tasks in or behind a cycle that needs the operator."""
    cycles: Sequence[Cycle]
    conflicts: Sequence[WriteConflict]
    writers: Writers

    @cached_property
    def tasks(self) -> list[str]:
        """Those that have a wave, without the joins."""
        return [key for key in self.waves if not key.startswith(JOIN)]

    @cached_property
    def needs(self) -> dict[str, list[str]]:
        """What each task needs delivered, in the plan or outside it. A join stands for its members."""
        needs = {key: list(node.depends_on) for key, node in self.nodes.items()}
        for edge in self.edges:
            if edge.type is EdgeType.RAW:
                needs[edge.after].append(edge.before)
        if joins := {key: needs.pop(key) for key in list(needs) if key.startswith(JOIN)}:
            return {key: [each for need in needed for each in joins.get(need, [need])] for key, needed in needs.items()}
        return needs

    @cached_property
    def follows(self) -> dict[str, list[Edge]]:
        """For a task, the edges that only order it."""
        follows: dict[str, list[Edge]] = {}
        for edge in self.edges:
            if edge.type not in NEEDS:
                follows.setdefault(edge.after, []).append(edge)
        return follows

    @cached_property
    def successors(self) -> dict[str, list[str]]:
        successors: dict[str, list[str]] = {key: [] for key in self.tasks}
        for key in self.tasks:
            for before in self.needs[key]:
                if before in successors:
                    successors[before].append(key)
            for edge in self.follows.get(key, ()):
                successors[edge.before].append(key)
        return successors

    @cached_property
    def remaining_ms(self) -> dict[str, int]:
        """The longest path from each task's start to the end."""
        remaining: dict[str, int] = {}
        for key in reversed(self.tasks):
            remaining[key] = self.nodes[key].duration_ms + max(
                map(remaining.__getitem__, self.successors[key]), default=0
            )
        return remaining

    def critical_path(self, among: Iterable[str] | None = None) -> list[str]:
        path: list[str] = []
        choices = list(self.tasks if among is None else among)
        while choices:
            path.append(min(choices, key=lambda key: (-self.remaining_ms[key], self.waves[key], key_order(key))))
            choices = self.successors[path[-1]]
        return path

    def files_of(self, key: str) -> set[str]:
        """Every written path that meets one of this task's."""
        node = self.nodes[key]
        return {written for path, _ in node.writes for written in self.writers.overlapping(node, path)}


def make_plan(listed: Sequence[Node], orders: Sequence[Sequence[str]] = ()) -> Plan:
    """`orders` are the operator's, for the members of explicit cycles."""
    if sum(len(node.depends_on) for node in listed) > MAX_EDGES:
        raise TooManyEdges
    explicit, graph = _explicit(listed)
    cycles = explicit_cycles(graph, explicit, orders)
    if any(cycle.resolution == "serialization_point" for cycle in cycles):
        listed = serialize(listed, cycles)
        explicit, graph = _explicit(listed)
    nodes, writers = {node.key: node for node in listed}, Writers(listed)
    implied = implied_edges(listed, graph, writers)

    stuck = {key: cycle for cycle in cycles if cycle.resolution == "user_required" for key in cycle.members}
    dropped = drop_uncertain_edges({key: node for key, node in nodes.items() if key not in stuck}, explicit, implied)
    removed = {cycle.removed for cycle in dropped}
    edges = [*explicit, *(edge for edge in implied if edge not in removed)]
    held = _held(list(nodes), edges, stuck)
    edges = [edge for edge in edges if edge.type in NEEDS or not (edge.before in held or edge.after in held)]

    free = {key: node for key, node in nodes.items() if key not in held}
    graph = Digraph(list(free), edges) if held or implied else graph
    waves, ordering, conflicts = form_waves(free, graph, writers)
    return Plan(nodes, edges + ordering, waves, held, cycles + dropped, conflicts, writers)


def _explicit(nodes: Sequence[Node]) -> tuple[list[Edge], Digraph]:
    keys = dict.fromkeys(node.key for node in nodes)
    edges = [Edge(before, node.key) for node in nodes for before in node.depends_on if before in keys]
    return edges, Digraph(list(keys), edges)


def _held(keys: Sequence[str], edges: Sequence[Edge], stuck: Mapping[str, Cycle]) -> dict[str, Cycle]:
    if not stuck:
        return {}
    graph, held = Digraph(keys, (edge for edge in edges if edge.type in NEEDS)), dict(stuck)
    for key, cycle in stuck.items():
        if key == cycle.members[0]:
            held = dict.fromkeys(graph.descendants(key), cycle) | held
    return held
