"""Reads only as much of the queue as a poll needs, so that finished tasks do not slow it."""

from subsched_dagster.project import Project
from subsched_dagster.scheduling.board import Board


def working_board(project: Project) -> Board:
    """Return the board with the unfinished tasks, those that they name, and the last ones to finish."""
    with project.store.read() as ledger:
        return ledger.working_board(project.name, project.settings)
