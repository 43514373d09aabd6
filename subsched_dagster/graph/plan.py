"""Turns tasks into a plan: their edges, cycles, waves and critical path. Equal input gives an equal plan."""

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
    """The order in which a set of tasks may run."""

    nodes: Mapping[str, Node]
    """The tasks by key, and a join for each cycle that the user has ordered."""
    edges: Sequence[Edge]
    waves: Mapping[str, int]
    """Each task's wave, from 0, listed in an order that every edge follows. A task in `held` has none."""
    held: Mapping[str, Cycle]
    """The tasks that cannot run, because they are in or behind a cycle that the user has not ordered."""
    cycles: Sequence[Cycle]
    conflicts: Sequence[WriteConflict]
    writers: Writers

    @cached_property
    def tasks(self) -> list[str]:
        """Return the keys of the tasks that have a wave, without the joins."""
        return [key for key in self.waves if not key.startswith(JOIN)]

    @cached_property
    def needs(self) -> dict[str, list[str]]:
        """Return each task's blockers, in the plan or outside it. A join is replaced by its cycle's members."""
        needs = {key: list(node.depends_on) for key, node in self.nodes.items()}
        for edge in self.edges:
            if edge.type is EdgeType.RAW:
                needs[edge.after].append(edge.before)
        if joins := {key: needs.pop(key) for key in list(needs) if key.startswith(JOIN)}:
            return {key: [each for need in needed for each in joins.get(need, [need])] for key, needed in needs.items()}
        return needs

    @cached_property
    def follows(self) -> dict[str, list[Edge]]:
        """Return, by task, the edges that put it after another task whose result it does not need."""
        follows: dict[str, list[Edge]] = {}
        for edge in self.edges:
            if edge.type not in NEEDS:
                follows.setdefault(edge.after, []).append(edge)
        return follows

    @cached_property
    def successors(self) -> dict[str, list[str]]:
        """Return, by task, the tasks that come directly after it."""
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
        """Return, by task, the duration of the longest chain of tasks that starts with it."""
        remaining: dict[str, int] = {}
        for key in reversed(self.tasks):
            remaining[key] = self.nodes[key].duration_ms + max(
                map(remaining.__getitem__, self.successors[key]), default=0
            )
        return remaining

    def critical_path(self, among: Iterable[str] | None = None) -> list[str]:
        """Return the chain of tasks that takes longest, starting from one of `among` if that is given."""
        path: list[str] = []
        choices = list(self.tasks if among is None else among)
        while choices:
            path.append(min(choices, key=lambda key: (-self.remaining_ms[key], self.waves[key], key_order(key))))
            choices = self.successors[path[-1]]
        return path

    def files_of(self, key: str) -> set[str]:
        """Return every written path in the plan that overlaps a path that this task writes."""
        node = self.nodes[key]
        return {written for path, _ in node.writes for written in self.writers.overlapping(node, path)}


def make_plan(listed: Sequence[Node], orders: Sequence[Sequence[str]] = ()) -> Plan:
    """Return the plan for these tasks. `orders` are the orders that the user gave for cycles of stated dependencies."""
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
    """Return the stated dependencies among these tasks, as edges and as a graph."""
    keys = dict.fromkeys(node.key for node in nodes)
    edges = [Edge(before, node.key) for node in nodes for before in node.depends_on if before in keys]
    return edges, Digraph(list(keys), edges)


def _held(keys: Sequence[str], edges: Sequence[Edge], stuck: Mapping[str, Cycle]) -> dict[str, Cycle]:
    """Return the tasks in or behind an unresolved cycle, each with that cycle."""
    if not stuck:
        return {}
    graph, held = Digraph(keys, (edge for edge in edges if edge.type in NEEDS)), dict(stuck)
    for key, cycle in stuck.items():
        if key == cycle.members[0]:
            held = dict.fromkeys(graph.descendants(key), cycle) | held
    return held
