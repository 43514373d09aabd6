"""The edges that reading and writing one file imply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.graph.digraph import Digraph
from subsched_dagster.graph.model import Edge, EdgeType, Node, TooManyEdges
from subsched_dagster.graph.paths import PathIndex


class Writers:
    """Who writes what. A path is kept under its task's base, so that different bases never meet."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.of: dict[str, list[tuple[str, float]]] = defaultdict(list)
        for node in nodes:
            for path, confidence in node.writes:
                self.of[f"{node.base}/{path}"].append((node.key, confidence))
        self._index = PathIndex(self.of)

    def contested(self) -> set[str]:
        """The tasks whose writes may meet another's."""
        nested = self._index.nested()
        return {key for path, writers in self.of.items() if len(writers) > 1 or path in nested for key, _ in writers}

    def overlapping(self, node: Node, path: str) -> list[str]:
        return self._index.overlapping(f"{node.base}/{path}")


def implied_edges(nodes: Sequence[Node], explicit: Digraph, writers: Writers) -> list[Edge]:
    """An order that explicit edges give stands. Else the writer goes first, unless the base has the file."""
    reach, index = cache(explicit.reach), explicit.index
    edges: dict[tuple[str, str], Edge] = {}
    for count, (reader, path, writer, confidence) in enumerate(_meetings(nodes, writers)):
        if count > MAX_EDGES:
            raise TooManyEdges
        key = reader.key  # a direct edge is the usual case, and spares working out the reach
        if writer in reader.depends_on[:50] or reach()[writer] >> index[key] & 1 or reach()[key] >> index[writer] & 1:
            continue
        if path in reader.in_base and index[key] < index[writer]:
            edge = Edge(key, writer, EdgeType.WAR, confidence, path)
        else:
            edge = Edge(writer, key, EdgeType.RAW, confidence, path)
        known = edges.setdefault(edge[:2], edge)
        if (edge.type is EdgeType.RAW, confidence) > (known.type is EdgeType.RAW, known.confidence or 0):
            edges[edge[:2]] = edge
    return list(edges.values())


def _meetings(nodes: Sequence[Node], writers: Writers) -> Iterator[tuple[Node, str, str, float]]:
    readers = {(node.key, path) for node in nodes for path, _ in node.reads}
    for node in nodes:
        own = dict(node.writes) if node.reads else {}
        for path, certainty in node.reads:
            # Editing a file is a write conflict, which orders the two by itself, unless the other one creates it.
            edits = path in own
            for written in () if edits and path in node.in_base else writers.overlapping(node, path):
                for writer, confidence in writers.of[written]:
                    if writer != node.key and not (edits and (writer, path) in readers):
                        yield node, path, writer, round(certainty * confidence, 3)
