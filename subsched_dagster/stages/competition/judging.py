"""Has an agent mark each of a competition's contenders."""

from dataclasses import replace
from threading import Event

from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.outcome import Verdict
from subsched_dagster.lifecycle.recovery import willing_agents
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.routing import Router
from subsched_dagster.scheduling.situation import Wait
from subsched_dagster.stages.calls.consulting import consult
from subsched_dagster.stages.calls.readiness import agents_without_login
from subsched_dagster.stages.competition.candidates import store_candidate, stored_contest
from subsched_dagster.stages.context import Context
from subsched_dagster.text import one_line


def judge(context: Context) -> bool:
    """Score each contender by a review. Return False if that has to go on in a later pass.

    A judge that fails leaves the candidate without a score.
    """
    project, contest = context.project, stored_contest(context)
    settings = project.settings.without_agents(agents_without_login(project.settings))
    retries = settings.execution.max_retries
    while pending := [each for each in stored_contest(context).contenders if each.score is None]:
        candidate = pending[0]
        assert candidate.head
        # The same judge for all, where it can be: marks are comparable only then.
        task = context.task.but(stage=Stage.PR_REVIEW, agent=None, contest=contest.but(awaits_judge=True))
        if not willing_agents(task, settings):
            store_candidate(context, candidate.but(verdict="no agent is enabled to judge"))
            return True
        if not (agent := _lease_judge(context, task)):
            return False
        judging = replace(context, claim=context.claim.for_slot(candidate.slot, agent, task, Event()))
        outcome = consult(judging, Base("base", contest.base), candidate.head, judging=True)[0]
        if outcome.verdict is Verdict.STOPPED:
            return False
        if review := outcome.review:
            marks = review.marks or {"verdict": 10 * review.approves}
            words = ", ".join(f"{name} {mark}" for name, mark in marks.items())
            score = sum(marks.values()) / len(marks) - min(len(review.findings), 9) / 100  # findings break a tie
            store_candidate(
                context, candidate.but(score=score, verdict=f"{words}; {agent}: {one_line(review.summary)}")
            )
        elif outcome.verdict in (Verdict.TIMEOUT, Verdict.KILLED) and retries:
            retries -= 1
        elif outcome.verdict is not Verdict.UNAVAILABLE:
            store_candidate(context, candidate.but(verdict=f"{agent}: {one_line(outcome.summary or outcome.verdict)}"))
            return True
    return True


def _lease_judge(context: Context, judged: Task) -> str | None:
    with context.claim.changing() as (ledger, task):
        assert task.claim
        assert task.contest
        task = task.but(claim=task.claim.but(agent=None), contest=task.contest.but(awaits_judge=True))
        assert task.claim
        situation = ledger.working_situation(task.project, context.project.settings).with_task(task)
        chosen = Router(situation, fair=False).choose(judged, favourite=context.claim.agent)
        agent = None if isinstance(chosen, Wait) else chosen
        ledger.save(task.but(claim=task.claim.but(agent=agent)))
    context.claim.agent = agent
    return agent
