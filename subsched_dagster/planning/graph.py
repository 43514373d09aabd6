"""Order, waves and cycles of a dependency graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import rustworkx


@dataclass(frozen=True)
class Layout:
    waves: dict[str, int]
    """Each task's wave, from 1, in dependency order. Tasks in or behind a cycle have none."""
    cycles: dict[str, tuple[str, ...]]
    """For each task in or behind a cycle, that cycle's members."""


def lay_out(depends_on: Mapping[str, Iterable[str]]) -> Layout:
    """Dependencies outside the mapping are left out."""
    graph: rustworkx.PyDiGraph[str, None] = rustworkx.PyDiGraph()
    index = dict(zip(depends_on, graph.add_nodes_from(list(depends_on)), strict=True))
    graph.add_edges_from_no_data(
        [(index[before], index[key]) for key, befores in depends_on.items() for before in befores if before in index]
    )
    held: dict[int, tuple[str, ...]] = {}
    for nodes in rustworkx.strongly_connected_components(graph):
        if len(nodes) > 1 or graph.has_edge(nodes[0], nodes[0]):
            members = tuple(sorted(graph[node] for node in nodes))
            held = dict.fromkeys(rustworkx.descendants(graph, nodes[0]), members) | held | dict.fromkeys(nodes, members)
    cycles = {graph[node]: members for node, members in held.items()}
    graph.remove_nodes_from(list(held))
    generations = rustworkx.topological_generations(graph)
    return Layout({graph[node]: wave for wave, nodes in enumerate(generations, 1) for node in nodes}, cycles)
