"""The implementation stage of a competitive task: its slots run side by side, and one candidate wins."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from threading import Event

from subsched_dagster.core import competing, recovery, workflow
from subsched_dagster.core.board import Wait
from subsched_dagster.core.contest import Candidate, Contest, format_of
from subsched_dagster.core.outcome import Verdict
from subsched_dagster.core.routing import Router, willing_agents
from subsched_dagster.core.task import Stage, Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.comparison import comparison
from subsched_dagster.stages.consulting import consult
from subsched_dagster.stages.context import Context, Facts, Result, Verbatim
from subsched_dagster.stages.readiness import agents_without_login
from subsched_dagster.stages.scoring import votes
from subsched_dagster.stages.slot import run_slot, store
from subsched_dagster.stages.workplace import supported_base
from subsched_dagster.text import one_line
from subsched_dagster.workspace.repository import task_ref

Leases = Mapping[int, str | None]
"""The agent of each slot that runs."""


def competition(context: Context) -> Result:
    project = context.project
    if context.task.contest is None:
        _open(context)
    verdicts = _race(context)
    if context.claim.must_stop():
        return Result(workflow.stopped)
    if (contest := _contest(context)).open and not contest.cut_short:
        if Verdict.KILLED not in verdicts:
            return Result(_waiting("its open slots wait for an agent"))
        why = "a slot's agent was killed, perhaps for lack of memory"
        return Result(
            lambda task: recovery.interrupted(task, why, recovery.MAX_KILLS, datetime.now(UTC)), broke_off=True
        )
    for candidate in contest.open:
        store(context, candidate.but(state="stopped"))
    for candidate in votes(project.repository, contest) if contest.strategy == "voting" else ():
        store(context, candidate)
    if contest.strategy == "llm_review" and len(contest.contenders) > 1 and not _judge(context):
        return Result(workflow.stopped if context.claim.must_stop() else _waiting("its candidates wait for a judge"))
    settings = project.settings.without_agents(agents_without_login(project))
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
    context.claim.note(lambda task: task.but(contest=contest, stack=dict(base.stack)))


def _contest(context: Context) -> Contest:
    contest = context.project.task(context.task.key).contest
    assert contest
    return contest


def _waiting(message: str) -> Callable[[Task], Move]:
    return lambda task: Move(task, "agent_unavailable", message)


def _race(context: Context) -> list[Verdict]:
    """Runs the open slots, as many at once as concurrency and the agents allow. An error waits for those running."""
    running: dict[Future[Verdict], tuple[int, str | None]] = {}
    ended: list[Future[Verdict]] = []
    over = Event()

    def work(slot: int, agent: str | None) -> Verdict:
        with closing(context.journal.of_slot(slot)) as journal:
            return run_slot(
                Context(context.project, context.claim.for_slot(slot, agent, context.task, over), journal),
                _contest(context),
            )

    with ThreadPoolExecutor(len(_contest(context).candidates)) as pool:
        try:
            while True:
                if (contest := _contest(context)).cut_short:
                    over.set()
                halted = over.is_set() or context.claim.should_stop()
                halted = halted or any(each.exception() or each.result() is Verdict.KILLED for each in ended)
                for slot, agent in _lease(context, dict(running.values()), [] if halted else contest.open).items():
                    running[pool.submit(work, slot, agent)] = slot, agent
                if not running:
                    return [each.result() for each in ended]
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    ended.append(future)
                    del running[future]
        finally:
            over.set()


def _lease(context: Context, running: Leases, wanted: Sequence[Candidate]) -> Leases:
    """The slots that may start now. The claim is brought in step with them, and with those that have ended."""
    project, starting = context.project, dict[int, str | None]()
    wanted = [candidate for candidate in wanted if candidate.slot not in running]
    with context.claim.changing() as (ledger, stored):
        assert stored.claim
        assert stored.contest
        claim = stored.claim.but(agent=None, competitors=tuple(filter(None, running.values())))
        if wanted:
            board = ledger.board(project.name, project.settings).with_task(stored.but(claim=claim))
            room = max(project.settings.execution.concurrency - board.running, 0) + claim.width - len(running)
            router, agents = Router(board, fair=False), {each.slot: each.agent for each in stored.contest.candidates}
            for candidate in (each for each in wanted if len(starting) < room):
                used = {**agents, **running, **starting, candidate.slot: None}
                if stored.spec.command is not None or candidate.outcome:
                    starting[candidate.slot] = None
                elif not isinstance(agent := router.choose(stored, list(used.values())), Wait):
                    router.lease(agent)
                    starting[candidate.slot] = agent
        leases = {**running, **starting}
        claim = claim.but(competitors=tuple(filter(None, leases.values())), width=max(len(leases), 1))
        if claim != stored.claim:
            ledger.save(stored.but(claim=claim))
    return starting


def _judge(context: Context) -> bool:
    """False if it has to go on in a later pass. A judge that fails leaves the candidate without a score."""
    project, contest = context.project, _contest(context)
    settings = project.settings.without_agents(agents_without_login(project))
    while pending := [each for each in _contest(context).contenders if each.score is None]:
        candidate = pending[0]
        assert candidate.head
        # The same judge for all, where it can be: marks are comparable only then.
        task = context.task.but(stage=Stage.PR_REVIEW, agent=None, contest=contest.but(awaits_judge=True))
        if not willing_agents(task, settings):
            store(context, candidate.but(verdict="no agent is enabled to judge"))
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
            store(context, candidate.but(score=score, verdict=f"{words}; {agent}: {one_line(review.summary)}"))
        elif outcome.verdict is not Verdict.UNAVAILABLE:
            store(context, candidate.but(verdict=f"{agent}: {one_line(outcome.summary or outcome.verdict)}"))
            return True
    return True


def _lease_judge(context: Context, judged: Task) -> str | None:
    with context.claim.changing() as (ledger, task):
        assert task.claim
        assert task.contest
        task = task.but(claim=task.claim.but(agent=None), contest=task.contest.but(awaits_judge=True))
        assert task.claim
        board = ledger.board(task.project, context.project.settings).with_task(task)
        chosen = Router(board, fair=False).choose(judged, favourite=context.claim.agent)
        agent = None if isinstance(chosen, Wait) else chosen
        ledger.save(task.but(claim=task.claim.but(agent=agent)))
    context.claim.agent = agent
    return agent
