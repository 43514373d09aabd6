"""Says whether the open pull requests pass together, as the last trial has found."""

from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import open_heads


def together(situation: Situation) -> list[str]:
    """Return the trial's findings. There are none once a pull request has changed, or another has been opened."""
    heads, trial = open_heads(situation), situation.project.merging.together
    return trial.lines(heads) if heads and trial.covers(heads) else []


def clash_of(situation: Situation, key: str) -> str | None:
    trial, pr = situation.project.merging.together, situation.tasks[key].pr
    clash = next((each for each in trial.clashes if each.key == key), None)
    is_current = pr is not None and trial.heads.get(key) == pr.head
    return f"it clashes with {clash.partner}: {clash.failure}" if clash and is_current else None
