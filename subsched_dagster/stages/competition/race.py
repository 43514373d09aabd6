"""Runs a competition's slots side by side, within the concurrency and the agents' limits."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from threading import Event

from subsched_dagster.lifecycle.contest import Candidate
from subsched_dagster.scheduling.routing import Router
from subsched_dagster.scheduling.situation import Wait
from subsched_dagster.stages.competition.candidates import stored_contest
from subsched_dagster.stages.competition.slot import run_slot
from subsched_dagster.stages.context import Context

Leases = Mapping[int, str | None]
"""The agent of each slot that runs."""


def race(context: Context) -> None:
    """Run the open slots until all have ended or none can start. An error is raised once those running have ended."""
    running: dict[Future[None], tuple[int, str | None]] = {}
    ended: list[Future[None]] = []
    over, started = Event(), time.monotonic()

    def work(slot: int, agent: str | None) -> None:
        task = context.task.counting(runtime_seconds=context.task.counters.runtime_seconds + time.monotonic() - started)
        with closing(context.journal.of_slot(slot)) as journal:
            run_slot(
                Context(context.project, context.claim.for_slot(slot, agent, task, over), journal),
                stored_contest(context),
            )

    with ThreadPoolExecutor(len(stored_contest(context).candidates)) as pool:
        try:
            while True:
                if (contest := stored_contest(context)).cut_short:
                    over.set()
                halted = over.is_set() or context.claim.should_stop()
                halted = halted or any(each.exception() for each in ended)
                for slot, agent in _lease(context, dict(running.values()), [] if halted else contest.open).items():
                    running[pool.submit(work, slot, agent)] = slot, agent
                if not running:
                    break
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    ended.append(future)
                    del running[future]
        finally:
            over.set()
    for future in ended:
        future.result()


def _lease(context: Context, running: Leases, wanted: Sequence[Candidate]) -> Leases:
    """Choose the slots that may start now, each with its agent, and store those leases in the claim."""
    project, starting = context.project, dict[int, str | None]()
    wanted = [candidate for candidate in wanted if candidate.slot not in running]
    with context.claim.changing() as (ledger, stored):
        assert stored.claim
        assert stored.contest
        claim = stored.claim.but(agent=None, competitors=tuple(filter(None, running.values())))
        if wanted:
            situation = ledger.working_situation(project.name, project.settings).with_task(stored.but(claim=claim))
            room = max(project.settings.execution.concurrency - situation.running, 0) + claim.width - len(running)
            router, agents = (
                Router(situation, fair=False),
                {each.slot: each.agent for each in stored.contest.candidates},
            )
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
