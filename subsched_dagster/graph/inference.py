"""Derives the edges between a task that reads a file and a task that writes it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.graph.digraph import Digraph
from subsched_dagster.graph.model import Edge, EdgeType, Node, TooManyEdges
from subsched_dagster.graph.paths import PathIndex


class Writers:
    """An index of the tasks that write each path.

    Each path is prefixed with its task's base, so that tasks on different bases share no file.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.of: dict[str, list[tuple[str, float]]] = defaultdict(list)
        for node in nodes:
            for path, confidence in node.writes:
                self.of[f"{node.base}/{path}"].append((node.key, confidence))
        self._index = PathIndex(self.of)

    def contested(self) -> set[str]:
        """Return the tasks that may write a file that another task writes too."""
        nested = self._index.nested()
        return {key for path, writers in self.of.items() if len(writers) > 1 or path in nested for key, _ in writers}

    def overlapping(self, node: Node, path: str) -> list[str]:
        """Return the written paths that may name the same file as this task's `path`."""
        return self._index.overlapping(f"{node.base}/{path}")


def implied_edges(nodes: Sequence[Node], explicit: Digraph, writers: Writers) -> list[Edge]:
    """Return an edge for each reader and writer of one file that the explicit edges leave unordered.

    The writer goes first, unless the base already has the file and the reader is listed first.
    """
    reach, index = cache(explicit.reach), explicit.index
    edges: dict[tuple[str, str], Edge] = {}
    for count, (reader, path, writer, confidence) in enumerate(_read_write_pairs(nodes, writers)):
        if count > MAX_EDGES:
            raise TooManyEdges
        key = reader.key
        # A direct dependency is tested first: it is the usual case, and saves computing `reach`.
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


def _read_write_pairs(nodes: Sequence[Node], writers: Writers) -> Iterator[tuple[Node, str, str, float]]:
    """Yield (reader, path, writer's key, confidence) for each read of a file that another task writes."""
    readers = {(node.key, path) for node in nodes for path, _ in node.reads}
    for node in nodes:
        own = dict(node.writes) if node.reads else {}
        for path, certainty in node.reads:
            # Two tasks that edit one file are ordered as writers, in `waves`. An edge is needed only if the other
            # task creates the file.
            edits = path in own
            for written in () if edits and path in node.in_base else writers.overlapping(node, path):
                for writer, confidence in writers.of[written]:
                    if writer != node.key and not (edits and (writer, path) in readers):
                        yield node, path, writer, round(certainty * confidence, 3)
