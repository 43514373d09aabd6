"""Puts each task in its earliest wave, and orders the tasks that write one file."""

import heapq
from collections.abc import Mapping
from functools import cache

import rustworkx

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.graph.digraph import Digraph
from subsched_dagster.graph.inference import Writers
from subsched_dagster.graph.model import Edge, EdgeType, Node, TooManyEdges, WriteConflict, key_order


def form_waves(
    nodes: Mapping[str, Node], graph: Digraph, writers: Writers
) -> tuple[dict[str, int], list[Edge], list[WriteConflict]]:
    """Return each task's wave, the edges added between writers of one file, and the conflicts that moved a task.

    The tasks are listed in an order that every edge follows, including the added ones.
    """
    contested = writers.contested() & nodes.keys()
    if not contested:
        generations = rustworkx.topological_generations(graph.raw)
        return {graph.keys[node]: wave for wave, members in enumerate(generations) for node in sorted(members)}, [], []
    return _Promotion(nodes, graph, writers, contested).run()


class _Promotion:
    """Assigns waves while moving a task to a later one if an earlier task writes the same file.

    Every two writers of a file get an order, even across waves, because the eager barrier would otherwise run them
    together.
    """

    def __init__(self, nodes: Mapping[str, Node], graph: Digraph, writers: Writers, contested: set[str]) -> None:
        self._nodes, self._graph, self._writers, self._contested = nodes, graph, writers, contested
        self._reach = cache(graph.reach)
        self._waves: dict[str, int] = {}
        self._edges: list[Edge] = []
        self._last_writer: dict[str, tuple[str, float]] = {}
        self._conflicts: list[WriteConflict] = []
        self._conflict_of: dict[tuple[str, str], WriteConflict] = {}

    def run(self) -> tuple[dict[str, int], list[Edge], list[WriteConflict]]:
        graph, sorter = self._graph, rustworkx.TopologicalSorter(self._graph.raw, check_cycle=False)
        ready: list[tuple[int, int, int, tuple[bool, int, str]]] = []
        while sorter.is_active():
            for index in sorter.get_ready():
                key = graph.keys[index]
                wave = max(
                    (self._waves[graph.keys[before]] + 1 for before in graph.raw.predecessor_indices(index)), default=0
                )
                dependents = self._reach()[key].bit_count() if key in self._contested else 0
                heapq.heappush(ready, (wave, -dependents, -self._nodes[key].priority, key_order(key)))
            wave, _, _, (_, _, key) = heapq.heappop(ready)
            self._waves[key] = self._after_other_writers(self._nodes[key], wave) if key in self._contested else wave
            sorter.done([graph.index[key]])
        return self._waves, self._edges, self._conflicts

    def _after_other_writers(self, node: Node, earliest: int) -> int:
        """Order a task after the last writers of its files, and return the wave that this leaves it."""
        rivals: dict[str, tuple[str, float]] = {}
        for path, certainty in node.writes:
            for written in self._writers.overlapping(node, path):
                if last := self._last_writer.get(written):
                    rivals.setdefault(last[0], (path, round(certainty * last[1], 3)))
        wave = max([earliest, *(self._waves[rival] + 1 for rival in rivals)])
        for rival, (path, confidence) in rivals.items():
            if self._waves[rival] >= earliest:
                self._edges.append(Edge(rival, node.key, EdgeType.PROMOTION, confidence, path))
                self._report(path, rival, node.key, wave)
            elif not self._reach()[rival] >> self._graph.index[node.key] & 1:
                self._edges.append(Edge(rival, node.key, EdgeType.WAW, confidence, path))
        if len(self._edges) > MAX_EDGES:
            raise TooManyEdges
        self._last_writer |= {f"{node.base}/{path}": (node.key, certainty) for path, certainty in node.writes}
        return wave

    def _report(self, path: str, rival: str, promoted: str, wave: int) -> None:
        """Record that `promoted` was moved to a later wave because `rival` writes `path` too."""
        if not (conflict := self._conflict_of.get((path, rival))):
            self._conflicts.append(conflict := WriteConflict(path, [rival], wave))
        conflict.tasks.append(promoted)
        self._conflict_of[path, promoted] = conflict
