"""Which tasks wait for others, and which can never start until a person acts."""

from subsched_dagster.core.board import Board, Status, Wait
from subsched_dagster.core.task import Task, display
from subsched_dagster.text import head


def dependency_waits(board: Board) -> dict[str, Wait]:
    waits: dict[str, Wait] = {}
    for key, members in board.layout.cycles.items():
        cycle = head(", ".join(map(display, members[:50])), 200)
        waits[key] = Wait(f"held by a dependency cycle among {cycle}; remove one of its edges", Status.BLOCKED)
    # In dependency order, so that each descendant can name the task at the root of its trouble.
    causes: dict[str, str] = {}
    for key in board.layout.waves:
        task = board.tasks[key]
        if task.complete:
            continue
        unmet = [blocker for blocker in task.spec.depends_on if not _met(board, task, blocker)]
        if dropped := [blocker for blocker in unmet if _closed_as(board, task, blocker)]:
            reason = f"its blocker {display(dropped[0])} was closed as not planned; reopen it or remove the dependency"
            waits[key] = Wait(reason, Status.NEEDS_HUMAN)
            causes[key] = f"{task.name}, which needs a human"
        elif stuck := [causes[blocker] for blocker in unmet if blocker in causes]:
            waits[key] = Wait(f"blocked by {stuck[0]}", Status.BLOCKED)
            causes[key] = stuck[0]
        elif unmet:
            names = [display(blocker) + ("" if blocker in board.tasks else " (not queued)") for blocker in unmet[:10]]
            waits[key] = Wait(f"waits for {', '.join(names)}", Status.WAITING_DEPENDENCY)
        if task.cancelled or task.needs_human:
            causes[key] = f"{task.name}, which {'is cancelled' if task.cancelled else 'needs a human'}"
    return waits


def _closed_as(board: Board, task: Task, blocker: str) -> str | None:
    queued = board.tasks.get(blocker)
    return task.spec.closed_blockers.get(blocker) or (queued.spec.closed if queued else None)


def _met(board: Board, task: Task, blocker: str) -> bool:
    queued = board.tasks.get(blocker)
    return (queued is not None and queued.complete) or _closed_as(board, task, blocker) == "completed"
