"""Reads and stores a competition's candidates while its slots run."""

from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.stages.context import Context


def stored_contest(context: Context) -> Contest:
    contest = context.project.task(context.task.key).contest
    assert contest
    return contest


def store_candidate(context: Context, candidate: Candidate) -> Candidate:
    with context.claim.changing() as (ledger, task):
        assert task.contest
        if candidate.state != task.contest.slot(candidate.slot).state and candidate.outcome:
            said = candidate.verdict or candidate.outcome.summary
            ledger.record(task.project, "slot_ended", f"slot {candidate.slot} {candidate.state}: {said}", task.key)
        ledger.save(task.but(contest=task.contest.updated(candidate)))
    return candidate
