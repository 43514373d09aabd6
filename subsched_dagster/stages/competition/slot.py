"""One slot of a competition: an attempt in a workspace of its own, and the gate on what it leaves."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from subsched_dagster.errors import InvalidInput, Killed, Outage, SubschedError, is_disk_full
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Verdict, unavailable
from subsched_dagster.stages.calls.attempt import Start, attempt
from subsched_dagster.stages.competition.candidates import store_candidate
from subsched_dagster.stages.competition.scoring import measured
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.checkouts import SETUP
from subsched_dagster.stages.runner.claim import Refusal
from subsched_dagster.store.errors import StoreError
from subsched_dagster.text import one_line
from subsched_dagster.workspace.clone import HandOverError, Snapshot

MAX_KILLS = 3


def run_slot(context: Context, contest: Contest) -> None:
    """Make a slot's attempt, and gate it. An error that is this slot's own fails this slot alone."""
    assert context.claim.slot
    try:
        _run(context, contest)
    except (Outage, Killed, InvalidInput, Refusal, StoreError):
        raise
    except (SubschedError, OSError) as error:
        if is_disk_full(error):
            raise
        outcome = Outcome(verdict=Verdict.FAILURE, summary=f"it broke off: {one_line(str(error), 500)}")
        store_candidate(
            context, Candidate(slot=context.claim.slot, state="failed", agent=context.claim.agent, outcome=outcome)
        )


def _run(context: Context, contest: Contest) -> None:
    """Do the steps that the slot has left, and store each, so that a later pass can go on from it."""
    assert context.claim.slot
    candidate, base = contest.slot(context.claim.slot), Base(contest.base_name, contest.base)
    if candidate.outcome is None:
        candidate, outcome = _attempt(context, candidate.but(agent=context.claim.agent), base)
        if outcome.verdict is Verdict.KILLED:
            candidate = store_candidate(context, candidate.but(kills=candidate.kills + 1))
            if candidate.kills < MAX_KILLS:
                return
            outcome = Outcome(verdict=Verdict.FAILURE, summary=f"it was killed {MAX_KILLS} times")
        if outcome.verdict in (Verdict.STOPPED, Verdict.UNAVAILABLE):
            return
        candidate = store_candidate(context, candidate.but(outcome=outcome))
    assert candidate.outcome
    verdict = candidate.outcome.verdict
    if verdict is Verdict.SUCCESS:
        candidate = measured(context, candidate, contest)
        if context.claim.must_stop():
            return
    state = "succeeded" if verdict is Verdict.SUCCESS else "failed"
    store_candidate(context, candidate.but(state=state, finished_at=datetime.now(UTC)))


@dataclass(frozen=True)
class _SlotWorkplace:
    """A slot's own clone. It stays on the competition's base, so that the candidates can be compared."""

    context: Context
    candidate: Candidate
    base: Base

    def has_clone(self) -> bool:
        return self.candidate.seeded and self.context.workspace.path.exists()

    def resume(self) -> Start:
        return Start(self.base, self.base.commit, earlier=(self.base.commit,))

    def prepare(self) -> Start:
        context, base = self.context, self.base
        if fresh := not self.has_clone() or context.task.spec.command is not None:
            store_candidate(context, self.candidate.but(seeded=False))
            context.workspace.seed(context.task, base.commit, base.name, base.commit)
        store_candidate(context, self.candidate.but(seeded=True))
        return replace(self.resume(), fresh=fresh)

    def snapshot(self, base: Base, outcome: Outcome | None = None) -> Snapshot:
        context, task = self.context, self.context.task.at(seed=base.commit, base=base.commit)
        name = f"slot-{context.claim.slot}"
        return context.workspace.snapshot(context.sandbox, context.owner, task, outcome, name)


def _attempt(context: Context, candidate: Candidate, base: Base) -> tuple[Candidate, Outcome]:
    try:
        made = attempt(context, _SlotWorkplace(context, candidate, base))
    except HandOverError as error:
        if is_disk_full(error):
            raise
        summary = f"its work cannot be taken over ({error}); the workspace is kept at {context.workspace.set_aside()}"
        return candidate.but(seeded=False), Outcome(verdict=Verdict.FAILURE, summary=summary)
    except Outage as outage:
        if outage.service == SETUP:  # the clone has no work, so the next pass may start on a mended base
            store_candidate(context, candidate.but(seeded=False))
        raise
    if isinstance(made, Cooldown):
        return candidate, unavailable(made)
    authors = tuple(dict.fromkeys(filter(None, [*candidate.authors, context.claim.agent if made.changed else None])))
    work = {"head": made.head, "changed": made.changed, "added": made.added, "authors": authors}
    candidate = store_candidate(context, candidate.but(agent=context.claim.agent, seeded=True, **work))
    if made.outcome.verdict is Verdict.SUCCESS and context.claim.agent and not made.changed and not made.added:
        return candidate, made.outcome.but(verdict=Verdict.FAILURE, summary="it changed nothing")
    return candidate, made.outcome
