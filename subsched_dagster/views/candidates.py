"""Shows a competition's candidates, so that a person can pick the winner."""

from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.project import Project
from subsched_dagster.stages.competition.comparison import diffs_of, summary_of


class CandidateStatus(BaseModel):
    slot: int
    won: bool
    points: float | None
    """Higher is better."""
    standing: dict[str, str]
    """How it did, in words, by heading."""
    diff: str


def candidates(project: Project, key: str) -> list[CandidateStatus]:
    """Return each slot's result, score and diff."""
    task = project.task(key)
    if not (contest := task.contest):
        raise SubschedError(f"{task.name} has had no competition")
    diffs = diffs_of(project, task)
    return [
        CandidateStatus(
            slot=each.slot,
            won=each.slot == contest.winner,
            points=each.score,
            standing=summary_of(each, contest),
            diff=diffs.get(each.slot, ""),
        )
        for each in contest.candidates
    ]
