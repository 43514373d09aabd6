"""One slot of a competition: an attempt in a workspace of its own, and the gate on what it leaves."""

from datetime import UTC, datetime

from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.errors import InvalidInput, Killed, Outage, SubschedError, is_disk_full
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Verdict, unavailable
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.calls.call import call
from subsched_dagster.stages.calls.expansion import added_tasks
from subsched_dagster.stages.calls.readiness import ready_agent
from subsched_dagster.stages.calls.workplace import commit_subject, leave_notes, unless_left_aside
from subsched_dagster.stages.competition.scoring import measured
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.checkouts import is_mender, set_up, setup_outage, task_bench
from subsched_dagster.stages.runner.claim import Refusal
from subsched_dagster.store.errors import StoreError
from subsched_dagster.text import one_line
from subsched_dagster.workspace import notes
from subsched_dagster.workspace.clone import HandOverError, Snapshot

MAX_KILLS = 3


def run_slot(context: Context, contest: Contest) -> None:
    """An error that is this slot's own fails this slot alone."""
    assert context.claim.slot
    try:
        _run(context, contest)
    except (Outage, Killed, InvalidInput, Refusal, StoreError):
        raise
    except (SubschedError, OSError) as error:
        if is_disk_full(error):
            raise
        outcome = Outcome(verdict=Verdict.FAILURE, summary=f"it broke off: {one_line(str(error), 500)}")
        store(context, Candidate(slot=context.claim.slot, state="failed", agent=context.claim.agent, outcome=outcome))


def _run(context: Context, contest: Contest) -> None:
    """Stores each step, so that a later pass goes on from it."""
    assert context.claim.slot
    candidate, base = contest.slot(context.claim.slot), Base(contest.base_name, contest.base)
    if candidate.outcome is None:
        candidate, outcome = _attempt(context, candidate.but(agent=context.claim.agent), base)
        if outcome.verdict is Verdict.KILLED:
            candidate = store(context, candidate.but(kills=candidate.kills + 1))
            if candidate.kills < MAX_KILLS:
                return
            outcome = Outcome(verdict=Verdict.FAILURE, summary=f"it was killed {MAX_KILLS} times")
        if outcome.verdict in (Verdict.STOPPED, Verdict.UNAVAILABLE):
            return
        candidate = store(context, candidate.but(outcome=outcome))
    assert candidate.outcome
    verdict = candidate.outcome.verdict
    if verdict is Verdict.SUCCESS:
        candidate = measured(context, candidate, contest)
        if context.claim.must_stop():
            return
    state = "succeeded" if verdict is Verdict.SUCCESS else "failed"
    store(context, candidate.but(state=state, finished_at=datetime.now(UTC)))


def stored_contest(context: Context) -> Contest:
    contest = context.project.task(context.task.key).contest
    assert contest
    return contest


def store(context: Context, candidate: Candidate) -> Candidate:
    with context.claim.changing() as (ledger, task):
        assert task.contest
        if candidate.state != task.contest.slot(candidate.slot).state and candidate.outcome:
            said = candidate.verdict or candidate.outcome.summary
            ledger.record(task.project, "slot_ended", f"slot {candidate.slot} {candidate.state}: {said}", task.key)
        ledger.save(task.but(contest=task.contest.updated(candidate)))
    return candidate


def _attempt(context: Context, candidate: Candidate, base: Base) -> tuple[Candidate, Outcome]:
    project, workspace = context.project, context.workspace
    try:
        if candidate.seeded and workspace.path.exists() and (done := finished_call.recall(context)):
            candidate, outcome, handoff = candidate.but(agent=done.agent), done.outcome, None
        elif isinstance(agent := ready_agent(context), Cooldown):
            return candidate, unavailable(agent)
        else:
            outcome, handoff = _call(context, agent, candidate, base)
            candidate = candidate.but(seeded=True)
        taken = _snapshot(context, base)
    except HandOverError as error:
        if is_disk_full(error):
            raise
        summary = f"its work cannot be taken over ({error}); the workspace is kept at {workspace.set_aside()}"
        return candidate.but(seeded=False), Outcome(verdict=Verdict.FAILURE, summary=summary)
    outcome, head = unless_left_aside(outcome, taken), taken.tip
    candidate = candidate.but(head=head, changed=project.repository.changed_files(base.commit, head))
    diff_stat = project.repository.diff_stat(base.commit, head)
    leave_notes(context, outcome, head, diff_stat, handoff, progressed=bool(candidate.changed))
    return _checked(context, store(context, candidate), outcome, base)


def _call(context: Context, agent: Agent, candidate: Candidate, base: Base) -> tuple[Outcome, str | None]:
    """Returns the outcome, and the handoff that the agent was given."""
    task, workspace = context.task, context.workspace
    fresh = not candidate.seeded or task.spec.command is not None or not workspace.path.exists()
    if fresh:
        store(context, candidate.but(seeded=False))
        workspace.seed(task, base.commit, base.name, base.commit)
    store(context, candidate.but(seeded=True))
    notes.write_task(workspace.path, task)
    handoff, bench = notes.read_handoff(workspace.path, task.key), task_bench(context, workspace.path, "agent")
    failed = [trial for trial in set_up(context, bench, base.commit, clean=fresh) if not trial.ended.ok]
    if failed and not (is_mender(context) or context.claim.must_stop()) and _snapshot(context, base).tip == base.commit:
        store(context, candidate.but(seeded=False))
        raise setup_outage(failed[0], base)
    prompt = render_prompt(task, context.project.settings, base.name, handoff) if context.claim.agent else ""
    return call(context, agent, prompt, workspace.path, bench.cache), handoff


def _checked(context: Context, candidate: Candidate, outcome: Outcome, base: Base) -> tuple[Candidate, Outcome]:
    if outcome.verdict is not Verdict.SUCCESS:
        return candidate, outcome
    try:
        candidate = candidate.but(added={} if context.task.is_issue else added_tasks(context, base))
    except InvalidInput as error:
        return candidate, outcome.but(verdict=Verdict.FAILURE, summary=str(error))
    if context.claim.agent and not candidate.changed and not candidate.added:
        return candidate, outcome.but(verdict=Verdict.FAILURE, summary="it changed nothing")
    return candidate, outcome


def _snapshot(context: Context, base: Base) -> Snapshot:
    task: Task = context.task.at(seed=base.commit, base=base.commit)
    name = f"slot-{context.claim.slot}"
    return context.workspace.snapshot(context.project.sandbox, context.owner, task, commit_subject(task), name)
