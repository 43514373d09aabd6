"""Shows the backlog as a graph that can be drawn."""

from subsched_dagster.graph.cycles import JOIN
from subsched_dagster.graph.plan import Plan


def drawn_edges(plan: Plan) -> dict[str, list[str]]:
    """Return the tasks that go directly before each planned task, as a graph without cycles.

    Of a cycle, only the edges that follow the listed order are kept.
    """
    keys = [key for key in plan.nodes if not key.startswith(JOIN)]
    position = {key: number for number, key in enumerate(keys)}
    tangle = {key: cycle for cycle in plan.cycles if cycle.resolution == "user_required" for key in cycle.members}

    def closes_cycle(before: str, after: str) -> bool:
        return before in tangle and tangle[before] is tangle.get(after) and position[before] >= position[after]

    return {
        key: [
            before
            for before in dict.fromkeys([*plan.needs[key], *(edge.before for edge in plan.follows.get(key, ()))])
            if before in position and not closes_cycle(before, key)
        ]
        for key in keys
    }
