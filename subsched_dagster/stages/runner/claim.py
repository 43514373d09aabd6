"""Takes a task's claim before a stage acts, renews it while the stage works, and checks it before each write."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import timedelta
from threading import Event, Thread

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import passes
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.sandbox.kubernetes.cluster import in_a_job
from subsched_dagster.scheduling.dispatch import Dispatch, decide
from subsched_dagster.scheduling.execution import starting, under_way
from subsched_dagster.scheduling.routing import Router
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.stages.runner.dead_switch import DeadSwitch
from subsched_dagster.store.errors import StoreError, Unreachable
from subsched_dagster.store.ledger import Ledger

LEASE = timedelta(seconds=60)
MARGIN = timedelta(seconds=45)
"""A claim is renewed once less than this is left, so it outlasts a database that is away for that long."""


class Refusal(SubschedError):
    """The stage may not act on this task now."""


def reserve(ledger: Ledger, situation: Situation, dispatch: Dispatch) -> Task:
    """Claim a task for a run that has not started yet. The claim expires, since a sensor's run request may be lost.

    The situation must be one that `under_way` has returned.
    """
    task = situation.tasks[dispatch.key]
    if dispatch.agent:
        grant = next(grant for grant in ledger.grants(task.project) if grant.id == dispatch.grant)
        ledger.put_grant(grant.charged(task.key, ledger.now, situation.budget_since))
        ledger.put_project(ledger.project(task.project).but(served_at=ledger.now))
    state = ledger.project(task.project)
    so_far = situation.project.execution if state.execution.done else state.execution
    execution, task, signals = starting(situation, so_far, task, dispatch.agent)
    ledger.put_project(state.but(execution=execution))
    ledger.signal(task.project, signals)
    claim = Claim(expires_at=ledger.now + LEASE, agent=dispatch.agent, width=dispatch.width)
    return ledger.apply(passes.dispatched(task, claim))


def refund(ledger: Ledger, task: Task) -> None:
    """Take a task for which no agent was called off its grants' budgets."""
    for grant in ledger.grants(task.project):
        ledger.put_grant(grant.but(started={key: at for key, at in grant.started.items() if key != task.key}))


def take(project: Project, key: str, stage: Stage, run_id: str) -> Task:
    """Claim a task for one stage of a run, or raise `Refusal`. Every launch comes here, so none gets past the rules."""
    check_fence(project, key)
    with project.store.write() as ledger:
        task = staged(ledger.task(project.name, key), project.settings)
        claim = task.claim
        if claim and claim.integrating and task.published:
            raise Refusal(f"{task.name} is in a train")
        if claim and claim.run_id not in (None, run_id):
            raise Refusal(f"{task.name} is being worked on by run {claim.run_id}")
        if task.stage is not stage:
            state = f"its next stage is {task.stage}" if task.stage else "it is complete"
            state = "its change has not been reviewed yet" if task.stage is Stage.PR_REVIEW else state
            raise Refusal(f"{stage} does not run for {task.name}: {state}")
        if claim and claim.run_id and _has_lapsed(claim, project, ledger):
            refusal = "its claim has expired"
        elif claim and claim.run_id and not claim.stop:
            refusal, task = _lease(ledger, project, task) if task.needs_agent else ("", ledger.save(task))
        elif claim and claim.stop:
            refusal = "it was stopped"
        else:
            refusal, task = _admit(ledger, project, task, run_id)
        if refusal and claim:
            ledger.apply(passes.refused(task, refusal))
    if refusal:
        raise Refusal(f"{task.name} does not start: {refusal}")
    return task


def check_fence(project: Project, key: str) -> None:
    """Refuse a run in a cluster that has mounted a folder which is no longer the task's, or has not mounted it."""
    if in_a_job() and not project.fence(key).stands:
        raise Refusal("this run does not have the task's workspace")


def _has_lapsed(claim: Claim, project: Project, ledger: Ledger) -> bool:
    """Whether a claim in a shared store has expired. No machine can see whether another's worker is alive."""
    return project.store.shared and claim.expires_at < ledger.now


def _lease(ledger: Ledger, project: Project, task: Task) -> tuple[str, Task]:
    """Lease an agent for a later stage of a pass. Return why not, or an empty text, and the task."""
    assert task.claim
    agent = Router(ledger.working_situation(project.name, project.settings), fair=False).choose(task)
    if isinstance(agent, Wait):
        return agent.reason, task
    return "", ledger.save(task.but(claim=task.claim.but(agent=agent)))


def _admit(ledger: Ledger, project: Project, task: Task, run_id: str) -> tuple[str, Task]:
    """Check a pass's first stage against every rule of dispatch. Return why not, or an empty text, and the task."""
    situation = ledger.working_situation(project.name, project.settings).with_task(task.but(claim=None))
    decision = decide(situation, only=task.key)
    if not decision.dispatches:
        return decision.waits[task.key].reason, task
    dispatch = decision.dispatches[0]
    contained = project.settings.isolation.contained
    if task.claim is None:  # launched by hand
        task = reserve(ledger, under_way(situation), dispatch)
    claim = Claim(
        expires_at=ledger.now + LEASE, run_id=run_id, agent=dispatch.agent, width=dispatch.width, contained=contained
    )
    return "", ledger.save(task.but(claim=claim))


class HeldClaim:
    def __init__(self, project: Project, task: Task) -> None:
        assert task.claim
        self._project = project
        self._run_id = task.claim.run_id
        self._stop = Event()
        self.task = task
        self.agent = task.claim.agent
        self.was_told_to_stop = False
        """As of its last write."""
        self.slot: int | None = None
        self.unsaved_calls: set[int | None] = set()
        """The slots whose agent would have to be called again if the stage broke off now. All views share it."""
        self._outrun = Event()
        self._switch = DeadSwitch(LEASE.total_seconds())

    def for_slot(self, slot: int, agent: str | None, task: Task, outrun: Event) -> "HeldClaim":
        """Return this claim as one slot of a competition sees it. `outrun` stops that slot alone."""
        view = copy(self)
        view.slot, view.agent, view.task, view._outrun = slot, agent, task, outrun
        return view

    def should_stop(self) -> bool:
        """Whether the work should stop, as last seen. That is at most a second old, and costs nothing."""
        return self._stop.is_set() or self._outrun.is_set()

    def must_stop(self) -> bool:
        """Whether the work should stop, by a fresh look at the store."""
        self._look()
        return self.should_stop()

    @contextmanager
    def changing(self) -> Iterator[tuple[Ledger, Task]]:
        """Open a transaction on the stored task. It is refused if the claim has expired or passed to another run."""
        with self._project.store.write() as ledger:
            task = ledger.task(self._project.name, self.task.key)
            if not self._own(ledger, task):
                raise Refusal(f"this run has lost its claim on {task.name}, so its result is dropped")
            self.was_told_to_stop = task.claim is not None and task.claim.stop
            yield ledger, task

    def note(self, change: Callable[[Task], Task]) -> None:
        with self.changing() as (ledger, task):
            self.task = ledger.save(change(task))

    @contextmanager
    def watched(self) -> Iterator[None]:
        over = Event()
        watcher = Thread(target=self._watch, args=(over,), daemon=True)
        watcher.start()
        if in_a_job():
            Thread(target=self._switch.watch, args=(over,), daemon=True).start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _watch(self, over: Event) -> None:
        while True:
            try:
                if self._look():
                    with self.changing() as (ledger, task):
                        assert task.claim
                        ledger.save(task.but(claim=task.claim.but(expires_at=ledger.now + LEASE, doubted=False)))
            except Unreachable as error:
                if error.waited:  # the lease is ending, and another run may get the task
                    self._stop.set()
            except (StoreError, Refusal):  # the next round tries again, or sees the loss
                pass
            if over.wait(0.5):
                return

    def _look(self) -> bool:
        """Read the claim, note a stop or a loss, and return whether it is due for renewal."""
        asked_at = time.monotonic()
        with self._project.store.read() as ledger:
            claim = self._own(ledger, ledger.task(self._project.name, self.task.key))
        self._switch.deadline = asked_at + (claim.expires_at - ledger.now if claim else LEASE).total_seconds()
        if not claim or claim.stop:
            self._stop.set()
        return claim is not None and claim.expires_at - ledger.now < MARGIN

    def _own(self, ledger: Ledger, task: Task) -> Claim | None:
        claim = task.claim
        return (
            claim if claim and claim.run_id == self._run_id and not _has_lapsed(claim, self._project, ledger) else None
        )
