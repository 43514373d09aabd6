"""A directed graph of task keys, which wraps rustworkx."""

from collections.abc import Iterable, Sequence

import rustworkx

from subsched_dagster.graph.model import Edge


class Digraph:
    def __init__(self, keys: Sequence[str], edges: Iterable[Edge] = ()) -> None:
        self.raw: rustworkx.PyDiGraph[str, None] = rustworkx.PyDiGraph()
        self.index = index = dict(zip(keys, self.raw.add_nodes_from(keys), strict=True))
        self.keys = keys
        self.raw.add_edges_from_no_data(
            [(index[edge.before], index[edge.after]) for edge in edges if edge.before in index and edge.after in index]
        )

    def tangles(self) -> list[list[str]]:
        """Return the groups of tasks that depend on each other in cycles, in the order of `keys`."""
        if rustworkx.is_directed_acyclic_graph(self.raw):
            return []
        groups = sorted(sorted(group) for group in rustworkx.strongly_connected_components(self.raw))
        return [[self.keys[n] for n in group] for group in groups if len(group) > 1 or self.raw.has_edge(*group * 2)]

    def path(self, start: str, end: str) -> list[str]:
        """Return a shortest path from `start` to `end`, or an empty list if there is none."""
        source, target = self.index[start], self.index[end]
        if source == target:
            return [start]
        if self.raw.has_edge(source, target):
            return [start, end]
        if not rustworkx.has_path(self.raw, source, target):
            return []
        return [self.keys[node] for node in rustworkx.dijkstra_shortest_paths(self.raw, source, target)[target]]

    def descendants(self, key: str) -> list[str]:
        return [self.keys[node] for node in rustworkx.descendants(self.raw, self.index[key])]

    def reach(self) -> dict[str, int]:
        """Return, for each task, the set of itself and all that follows it, as a bit mask.

        Bit `index[key]` stands for the task `key`. The graph may have cycles.
        """
        if self.tangles():
            groups = rustworkx.strongly_connected_components(self.raw)  # those downstream come first
        else:
            groups = [[node] for node in reversed(list(rustworkx.topological_sort(self.raw)))]
        with_self = [0] * len(self.keys)
        for group in groups:
            bits = 0
            for node in group:
                bits |= 1 << node
                for successor in self.raw.successor_indices(node):
                    bits |= with_self[successor]
            for node in group:
                with_self[node] = bits
        return dict(zip(self.keys, with_self, strict=True))
