"""The types that planning takes and returns. They are tuples, because a plan has tens of thousands."""

from enum import StrEnum
from typing import Literal, NamedTuple

from subsched_dagster.config.waves import MAX_EDGES
from subsched_dagster.errors import InvalidInput


class TooManyEdges(InvalidInput):
    def __init__(self) -> None:
        super().__init__(f"the tasks have more than {MAX_EDGES:,} edges, counting those that their files imply")


class Node(NamedTuple):
    """A task, reduced to what decides its place in the order."""

    key: str
    depends_on: tuple[str, ...] = ()
    """The keys of its stated blockers, which need not be in the plan."""
    reads: tuple[tuple[str, float], ...] = ()
    """The files, folders and globs that it reads, each with a confidence."""
    writes: tuple[tuple[str, float], ...] = ()
    in_base: tuple[str, ...] = ()
    """The paths in `reads` that already exist in the base commit."""
    base: str = ""
    """Names the branch that it builds on. Tasks on different bases share no file."""
    duration_ms: int = 0
    priority: int = 0


class EdgeType(StrEnum):
    """Why one task goes before another."""

    EXPLICIT = "explicit"
    """A person stated the dependency."""
    RAW = "implicit_raw"
    """Read after write: the later task reads a file that the earlier one writes."""
    WAR = "implicit_war"
    """Write after read: the later task overwrites a file that the earlier one reads."""
    WAW = "implicit_waw"
    """Write after write: both write one file, and were in different waves already."""
    PROMOTION = "conflict_promotion"
    """Both write one file, so the later task was moved to a later wave."""


NEEDS = (EdgeType.EXPLICIT, EdgeType.RAW)
"""The types of edge whose later task needs the earlier one's result. The other types only order the two."""


class Edge(NamedTuple):
    """One task going before another. An implied edge has the `path` that caused it, and a `confidence`."""

    before: str
    after: str
    type: EdgeType = EdgeType.EXPLICIT
    confidence: float | None = None
    path: str | None = None


class Cycle(NamedTuple):
    """Tasks that depend on each other, and how that was resolved."""

    path: tuple[str, ...]
    """The keys along one loop, with the first repeated at the end."""
    resolution: Literal["edge_removed", "serialization_point", "user_required"]
    members: tuple[str, ...]
    """All the tasks that depend on each other here, which may be more than `path` has."""
    removed: Edge | None = None


class WriteConflict(NamedTuple):
    """Tasks that write one file, and so could not share a wave."""

    path: str
    tasks: list[str]
    """The task that kept its wave, and then those that were moved to later waves."""
    promoted_to: int


def key_order(key: str) -> tuple[bool, int, str]:
    """Return a sort key that puts issues first, by number, and then manifest tasks, by id."""
    return (not key.isdecimal(), int(key) if key.isdecimal() else 0, key)
