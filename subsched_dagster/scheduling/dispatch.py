"""The one function that chooses what starts. The sensor, a stage's claim and `status` all ask it."""

from collections.abc import Iterable
from dataclasses import dataclass

from subsched_dagster.errors import FORGE
from subsched_dagster.lifecycle.contest import format_of
from subsched_dagster.lifecycle.holds import way_out
from subsched_dagster.lifecycle.itinerary import stages_ahead
from subsched_dagster.lifecycle.recovery import LASTING_DELAYS
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.dependencies import dependency_waits
from subsched_dagster.scheduling.grant import Grant, selects
from subsched_dagster.scheduling.order import Rank, rank
from subsched_dagster.scheduling.routing import Router, lacks_an_agent
from subsched_dagster.scheduling.sequencing import Sequencer, live_tasks
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.text import clock, display

NO_ROOM = Wait("waits for a free slot (execution.concurrency)", brief=True, code="NO_SLOT")
_TOO_MANY_OPEN = Wait("too many pull requests wait for review (execution.max_open_prs)", code="TOO_MANY_OPEN_PRS")
_NO_GRANT = Wait("no grant selects it; `subsched run`, `up` or `allow` gives one", code="NO_GRANT")


@dataclass(frozen=True)
class Dispatch:
    key: str
    stages: tuple[Stage, ...]
    grant: str
    agent: str | None
    width: int = 1


@dataclass(frozen=True)
class Decision:
    dispatches: list[Dispatch]
    waits: dict[str, Wait]
    wanted_agents: set[str]
    live: set[str]


def decide(situation: Situation, only: str | None = None) -> Decision:
    """Choose the tasks to start, and give each of the others its reason to wait.

    With `only`, that task goes ahead of the queue and the window; every other rule still applies.
    """
    grants = {grant.id: grant for grant in situation.grants}
    blocked, waits, able = dependency_waits(situation), {}, set()
    for key, task in situation.tasks.items():
        if task.claim is None and task.stage is not None:
            own = _own_wait(situation, task) or lacks_an_agent(task, situation.settings)
            granted = project_wait(situation, task) or grant_for(situation, task, situation.grants, only)
            if task.stack and not task.hold_code and key in blocked and blocked[key].status is Status.BLOCKED:
                own = blocked[key]  # a rejected parent holds its stack, open pull requests and all
            if wait := own or blocked.get(key) or (granted if isinstance(granted, Wait) else None):
                waits[key] = wait
            if (not own or own.brief) and not isinstance(granted, Wait):
                able.add(key)
    live = live_tasks(situation, able, blocked)
    sequence, router = Sequencer(situation, live, blocked), Router(situation, fair=only is None)
    decision = Decision([], waits, router.wanted, live)
    free, room = situation.settings.execution.concurrency - situation.running, _room_for_pull_requests(situation)
    ready = (situation.tasks[key] for key in able - waits.keys() if only in (None, key))
    for task in sorted(ready, key=lambda task: _order(situation, task)):
        if wait := sequence.wait(task, by_hand=task.requested or task.key == only) or outage_wait(situation, task):
            waits[task.key] = wait
        elif room <= 0 and task.is_issue and not task.begun:
            waits[task.key] = _TOO_MANY_OPEN
        elif free <= 0:
            waits[task.key] = NO_ROOM
        elif isinstance(grant := grant_for(situation, task, grants.values(), only), Wait):
            waits[task.key] = grant  # the budget has been spent by now
        elif isinstance(agent := router.choose(task) if task.needs_agent else None, Wait):
            waits[task.key] = agent
        else:
            width = min(free, _width(situation, task))
            free, room = free - width, room - (task.is_issue and not task.begun)
            sequence.start(task)
            if agent:
                router.lease(agent)
                grants[grant.id] = grant.charged(task.key, situation.now, situation.budget_since)
            stages = stages_ahead(task, situation.settings)[: 1 if grant.holder == "merge" else None]
            decision.dispatches.append(Dispatch(task.key, stages, grant.id, agent, width))
    _share_prospects(situation, decision)
    return decision


def _width(situation: Situation, task: Task) -> int:
    if not task.competing:
        return 1
    return (
        max(len(task.contest.open), 1)
        if task.contest
        else format_of(task.spec.policy, situation.settings.competition)[1]
    )


def _room_for_pull_requests(situation: Situation) -> float:
    if (limit := situation.settings.execution.max_open_prs) is None:
        return float("inf")
    issues = [task for task in situation.tasks.values() if task.is_issue]
    coming = sum(
        not task.pr and not task.hold_code and not task.complete and bool(task.claim or task.begun) for task in issues
    )
    return limit - coming - sum(task.pr is not None and task.pr.state == "open" for task in issues)


def _share_prospects(situation: Situation, decision: Decision) -> None:
    """Give each task that only waits its turn the outlook of the tasks ahead of it, whichever grant selects those."""
    if turns := [key for key, wait in decision.waits.items() if wait.in_turn]:
        ahead = [wait for key in decision.live if (wait := decision.waits.get(key))]
        brief = bool(situation.running or decision.dispatches or any(wait.brief for wait in ahead))
        until = min((wait.until for wait in ahead if wait.until), default=None)
        decision.waits.update({key: decision.waits[key]._replace(brief=brief, until=until) for key in turns})


def _order(situation: Situation, task: Task) -> tuple[bool, bool, bool, Rank]:
    # An outage that only this task meets must not keep it at the head of the queue.
    return (task.counters.delays > 1, not task.begun, not task.requested, rank(situation.plan, task.key))


def _own_wait(situation: Situation, task: Task) -> Wait | None:
    hold = task.hold
    if task.cancellation:
        return Wait(f"{task.cancellation}; `subsched uncancel {task.key}` queues it again", Status.CANCELLED)
    if task.spec.closed and (task.stage is not Stage.MERGE or hold):
        return Wait("the issue is closed; reopen it to queue it again", Status.CANCELLED)
    if task.key in situation.fallbacks.idle:
        primaries = ", ".join(primary.name for primary in situation.fallbacks.primaries(task.key))
        if task.key in situation.fallbacks.unneeded:
            return Wait(f"not needed: it is only the fallback of {primaries}", Status.SKIPPED)
        return Wait(f"runs only if {primaries} fails", Status.WAITING_DEPENDENCY)
    if hold and task.skipped:
        remedy = f"`subsched resolve {task.key} --note TEXT` tries again"
        return Wait(f"{hold.reason}; it is optional, and {remedy}", Status.SKIPPED)
    if hold and task.replaced:
        if (fallback := task.spec.policy.fallback or "") not in situation.tasks:
            return Wait(
                f"{hold.reason}; its fallback {display(fallback)} is not queued, so queue it", Status.NEEDS_HUMAN
            )
        return Wait(f"{hold.reason}; its fallback {display(fallback)} stands in", Status.FAILED)
    if hold and task.needs_human:
        return Wait(f"{hold.reason.rstrip('.')}; {way_out(hold.code, task.key)}", Status.NEEDS_HUMAN)
    if task.stage is Stage.MERGE and not task.is_issue:
        return Wait("waits for the train to the integration branch", Status.PR_READY, brief=True)
    if task.stage is Stage.MERGE:
        ci = task.followup.ci if situation.settings.execution.ci_monitoring else None
        reason = (
            f"waits for the merge of {task.pr.url if task.pr else 'its pull request'}{f' (CI: {ci})' if ci else ''}"
        )
        return Wait(reason, until=situation.now if (ci or "").startswith("pending") else None, code="READY_FOR_REVIEW")
    if task.spec.labels and task.is_issue and (label := situation.settings.forge.excluding(task.spec.labels)):
        return Wait(
            f"the issue has the excluded label {label}; remove it to queue it again",
            Status.NEEDS_HUMAN,
            code="EXCLUDED_LABEL",
        )
    if hold and hold.until and situation.now < hold.until:
        brief = task.counters.delays < LASTING_DELAYS
        return Wait(f"{hold.reason}; tries again at {clock(hold.until)}", Status.RETRY, hold.until, brief=brief)
    if task.spec.unread_blockers:
        return Wait(f"its blockers cannot be read: {task.spec.unread_blockers}", Status.BLOCKED, code="OUTAGE")
    return None


def project_wait(situation: Situation, task: Task) -> Wait | None:
    if situation.pause and situation.pause.except_for != task.key:
        return Wait(f"{situation.pause.reason}; `subsched resume` goes on", code="PAUSED")
    if situation.settings.isolation.backend == "disabled":
        return Wait(
            "isolation.backend is disabled; run `subsched isolation setup`, or use host for your scripts",
            code="NO_ISOLATION",
        )
    return None


def outage_wait(situation: Situation, task: Task) -> Wait | None:
    if situation.full_disk:
        return Wait(situation.full_disk, until=situation.now, outage=True)
    for service in (FORGE if task.is_issue else "checkout", "repository", "setup", "docker", "cluster", "disk"):
        if down := situation.project.down(service, situation.now):
            reason = f"{down.reason}; tries again at {clock(down.until)}"
            return Wait(reason, until=down.until, brief=down.brief, outage=True)
    return None


def grant_for(situation: Situation, task: Task, grants: Iterable[Grant], only: str | None) -> Grant | Wait:
    wait, windowed = _NO_GRANT, task.key != only and not task.requested
    budget = situation.settings.execution.max_tasks_per_run
    for grant in grants:
        if not selects(grant.selecting(situation.settings), task):
            continue
        if grant.holder == "merge":  # it may rebase what was asked for, as a stack needs
            if task.approvals.merge and not task.needs_agent:
                return grant
        elif lacking := situation.lacking_consents[grant.id]:
            wait = Wait(f"its grant lacks {' and '.join(lacking)}", code="NO_GRANT")
        elif windowed and grant.holder != "run" and situation.next_opening:
            reason = f"the window opens at {clock(situation.next_opening)}; `subsched run` starts it now"
            wait = Wait(reason, until=situation.next_opening, code="WINDOW_CLOSED")
        elif task.needs_agent and grant.cannot_afford(task.key, budget, situation.now, situation.budget_since):
            wait = Wait(
                f"this run has started its {budget} tasks (execution.max_tasks_per_run)", code="RUN_BUDGET_EXCEEDED"
            )
        else:
            return grant
    return wait
