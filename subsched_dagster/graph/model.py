"""What planning takes and gives. There are tens of thousands of these, so they are tuples."""

from enum import StrEnum
from typing import Literal, NamedTuple

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.errors import InvalidInput


class TooManyEdges(InvalidInput):
    def __init__(self) -> None:
        super().__init__(f"the tasks have more than {MAX_EDGES:,} edges, counting those that their files imply")


class Node(NamedTuple):
    key: str
    depends_on: tuple[str, ...] = ()
    """May name what is not in the plan."""
    reads: tuple[tuple[str, float], ...] = ()
    """Each a file, folder or glob, with a confidence."""
    writes: tuple[tuple[str, float], ...] = ()
    in_base: tuple[str, ...] = ()
    """Those of its reads that the base commit has."""
    base: str = ""
    """Tasks on different bases share no file."""
    duration_ms: int = 0
    priority: int = 0


class EdgeType(StrEnum):
    EXPLICIT = "explicit"
    RAW = "implicit_raw"
    WAR = "implicit_war"
    WAW = "implicit_waw"
    PROMOTION = "conflict_promotion"


NEEDS = (EdgeType.EXPLICIT, EdgeType.RAW)
"""The later task needs the earlier one's result. The other types only order the two."""


class Edge(NamedTuple):
    before: str
    after: str
    type: EdgeType = EdgeType.EXPLICIT
    confidence: float | None = None
    path: str | None = None


class Cycle(NamedTuple):
    path: tuple[str, ...]
    """Ends where it starts."""
    resolution: Literal["edge_removed", "serialization_point", "user_required"]
    members: tuple[str, ...]
    """Every task of the tangle, of which `path` is one loop."""
    removed: Edge | None = None


class WriteConflict(NamedTuple):
    path: str
    tasks: list[str]
    """The one that kept its wave, then those that were promoted."""
    promoted_to: int


def key_order(key: str) -> tuple[bool, int, str]:
    return (not key.isdecimal(), int(key) if key.isdecimal() else 0, key)
