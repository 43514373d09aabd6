"""The implementation stage of a competitive task: its slots run side by side, and one candidate wins."""

from datetime import UTC, datetime
from functools import partial

from subsched_dagster.lifecycle import competing, moves
from subsched_dagster.lifecycle.contest import Candidate, Contest, format_of
from subsched_dagster.stages.calls.readiness import agents_without_login
from subsched_dagster.stages.calls.workplace import supported_base
from subsched_dagster.stages.competition.candidates import store_candidate, stored_contest
from subsched_dagster.stages.competition.comparison import comparison
from subsched_dagster.stages.competition.judging import judge
from subsched_dagster.stages.competition.race import race
from subsched_dagster.stages.competition.scoring import votes
from subsched_dagster.stages.context import Context, Facts, Result, Verbatim
from subsched_dagster.workspace.repository import task_ref


def competition(context: Context) -> Result:
    project = context.project
    if context.task.contest is None or context.task.contest.renewable:
        _open(context)
    race(context)
    if context.claim.must_stop():
        return Result(moves.stopped)
    if (contest := stored_contest(context)).open and not contest.cut_short:
        return Result(partial(competing.undecided, why="its open slots wait for an agent"))
    for candidate in contest.open:
        store_candidate(context, candidate.but(state="stopped"))
    for candidate in votes(project.repository, contest) if contest.strategy == "voting" else ():
        store_candidate(context, candidate)
    if contest.strategy == "llm_review" and len(contest.contenders) > 1 and not judge(context):
        return Result(
            moves.stopped
            if context.claim.must_stop()
            else partial(competing.undecided, why="its candidates wait for a judge")
        )
    settings = project.settings.without_agents(agents_without_login(project.settings))
    decide = partial(competing.decided, settings=settings, now=datetime.now(UTC))
    task = decide(project.task(context.task.key)).task
    facts: Facts | None = None
    assert task.contest
    if task.contest.winner and task.commits.head:
        project.repository.keep(task_ref(task.key, "head"), task.commits.head)
        facts = {"agent": task.agent or "shell", "winner": task.contest.winner, "summary": Verbatim(task.summary)}
    shown = task if task.contest.winner else project.task(task.key)  # a failed round is reopened at once
    failures = sorted({each.outcome.summary for each in contest.candidates if each.outcome})
    return Result(
        decide, facts, symptom=None if contest.successes else "\n".join(failures), candidates=comparison(project, shown)
    )


def _open(context: Context) -> None:
    base = supported_base(context)
    strategy, slots = format_of(context.task.spec.policy, context.project.settings.competition)
    candidates = tuple(Candidate(slot=slot) for slot in range(1, slots + 1))
    contest = Contest(strategy=strategy, base_name=base.name, base=base.commit, candidates=candidates)
    if (last := context.task.contest) and (last.base, len(last.candidates)) == (base.commit, slots):
        contest = contest.but(candidates=last.candidates)  # each agent goes on from its workspace
    context.claim.note(
        lambda task: task.but(contest=contest, stack=dict(base.stack), briefed=tuple(task.text.passages))
    )
