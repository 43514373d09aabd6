"""How a competition's end moves its task."""

from datetime import datetime

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle import moves, recovery, working
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.outcome import Verdict
from subsched_dagster.lifecycle.task import Task


def decided(task: Task, settings: Settings, now: datetime) -> Move:
    """Choose the winner, or ask a person to, once every slot has ended and the contenders are scored."""
    assert task.contest
    task = task.but(contest=task.contest.but(awaits_judge=False))
    assert task.contest
    if not (successes := task.contest.successes):
        return _all_failed(task, settings, now)
    if task.contest.strategy == "human":
        slots = ", ".join(str(candidate.slot) for candidate in successes)
        return moves.escalate(task, HoldCode.PICK, f"its candidates wait for your choice (slots {slots})")
    winner, why = task.contest.choice()
    return won(task, winner.slot, why, settings)


def undecided(task: Task, why: str) -> Move:
    """Leave the competition open for a later pass, because no agent is free for a slot or to judge."""
    return Move(task, "agent_unavailable", why)


def won(task: Task, slot: int, why: str, settings: Settings) -> Move:
    """Make a slot's commit the task's work, to be rebased and gated like any other."""
    assert task.contest
    winner = task.contest.slot(slot)
    assert winner.outcome
    task = task.at(base=task.contest.base).but(
        contest=task.contest.but(winner=slot, why=why),
        hold=None,
        agent=winner.agent,
        changed=winner.changed,
        added=winner.added,
    )
    task = task.crediting("Written", *winner.authors)
    move = working.implemented(task, winner.outcome, winner.head if winner.changed else None, settings)
    return Move(move.task, move.event, f"slot {slot} wins ({why}); {move.message}")


def _all_failed(task: Task, settings: Settings, now: datetime) -> Move:
    """Count one failure of the task, and one of each agent that failed. The most telling outcome stands for all."""
    assert task.contest
    ended = [(each.agent, each.outcome) for each in task.contest.candidates if each.outcome]
    agent, outcome = max(ended, key=lambda pair: (pair[1].verdict is Verdict.NEEDS_HUMAN, not pair[1].permanent))
    others = {name for name, each in ended if name and name != agent and each.verdict is Verdict.FAILURE}
    failures = task.counters.agent_failures
    task = task.counting(agent_failures=failures | {name: failures.get(name, 0) + 1 for name in others})
    assert task.contest
    outcome = outcome.but(summary=f"all {len(ended)} slots failed, such as: {outcome.summary}")
    return recovery.call_failed(task.but(contest=task.contest.reopened().but(lost=True)), outcome, agent, settings, now)
