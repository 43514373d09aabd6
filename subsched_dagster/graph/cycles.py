"""Finds and resolves dependency cycles.

A cycle with an implied edge loses that edge. A cycle of stated dependencies follows the order that the user gave, or
else blocks its tasks.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from subsched_dagster.graph.digraph import Digraph
from subsched_dagster.graph.model import Cycle, Edge, EdgeType, Node, key_order

JOIN = "join:"
"""Begins the key of a join, the node that follows all members of an ordered cycle. No task's key has a colon."""


def explicit_cycles(explicit: Digraph, edges: Sequence[Edge], orders: Sequence[Sequence[str]]) -> list[Cycle]:
    """Return the cycles among the stated dependencies, each resolved if one of `orders` lists exactly its members."""
    confirmed = {frozenset(order): tuple(order) for order in orders}
    tangles = explicit.tangles()
    cycles = []
    for members, inside in zip(tangles, _edges_inside(tangles, edges), strict=True):
        closing = next(edge for edge in inside if edge.after == members[0])
        loop = (*Digraph(members, inside).path(closing.after, closing.before), closing.after)
        order = confirmed.get(frozenset(members))
        cycles.append(Cycle(loop, "serialization_point" if order else "user_required", order or tuple(members)))
    return cycles


def serialize(nodes: Sequence[Node], cycles: Sequence[Cycle]) -> list[Node]:
    """Return the nodes rewired so that the members of each ordered cycle run one after another.

    A join node is added after them, and whatever waited for any member waits for the join instead.
    """
    orders = [cycle.members for cycle in cycles if cycle.resolution == "serialization_point"]
    join_of = {key: JOIN + order[0] for order in orders for key in order}
    previous = {after: (before,) for order in orders for before, after in pairwise(order)}
    rewired = []
    for node in nodes:
        outside = (join_of.get(key, key) for key in node.depends_on if join_of.get(key, key) != join_of.get(node.key))
        rewired.append(node._replace(depends_on=(*dict.fromkeys(outside), *previous.get(node.key, ()))))
    return [*rewired, *(Node(JOIN + order[0], tuple(order)) for order in orders)]


def drop_uncertain_edges(nodes: Mapping[str, Node], explicit: Sequence[Edge], implied: Sequence[Edge]) -> list[Cycle]:
    """Choose the implied edges to drop so that no cycle is left, and return each with the cycle that it closed.

    The explicit edges must have no cycle. Implied edges are added to them, most certain first, unless they close one.
    """
    edges = [*explicit, *implied]
    tangles = Digraph(list(nodes), edges).tangles() if implied else []
    cycles = []
    for members, inside in zip(tangles, _edges_inside(tangles, edges), strict=True):
        graph = Digraph(members, (edge for edge in inside if edge.type is EdgeType.EXPLICIT))
        uncertain = [edge for edge in inside if edge.type is not EdgeType.EXPLICIT]
        uncertain.sort(key=lambda edge: (-(edge.confidence or 0), -nodes[edge.before].priority, key_order(edge.before)))
        for edge in uncertain:
            if back := graph.path(edge.after, edge.before):
                cycles.append(Cycle((*back, edge.after), "edge_removed", tuple(back), edge))
            else:
                graph.raw.add_edge(graph.index[edge.before], graph.index[edge.after], None)
    return cycles


def _edges_inside(tangles: Sequence[Sequence[str]], edges: Sequence[Edge]) -> list[list[Edge]]:
    """Return, for each group of tasks, the edges that have both ends in it."""
    group = {key: number for number, members in enumerate(tangles) for key in members}
    inside: list[list[Edge]] = [[] for _ in tangles]
    for edge in edges if tangles else ():
        if (number := group.get(edge.before)) is not None and number == group.get(edge.after):
            inside[number].append(edge)
    return inside
