"""Explains why a task is or is not running, and what would change that. It asks the dispatcher's own function."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from subsched_dagster.config.forge import ALWAYS_EXCLUDED, Selection
from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.specs import HOW_TO_DEPEND, unread_dependencies
from subsched_dagster.lifecycle.evidence import Evidence, Judgement
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.dispatch import Dispatch, decide
from subsched_dagster.scheduling.grant import Consents, Grant, selects
from subsched_dagster.scheduling.overview import TaskView, overview, unstarted
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.views.together import clash_of

_CODES = {
    Status.WAITING_DEPENDENCY: "UNFINISHED_DEPENDENCY",
    Status.BLOCKED: "UNFINISHED_DEPENDENCY",
    Status.WAITING_CAPACITY: "CAPACITY_COOLDOWN",
}
_ACTIONS = {
    "NO_GRANT": "Start it with `subsched run {selector}`, or `up` or `allow`, and the consent flags.",
    "PAUSED": "Run `subsched resume`.",
    "NO_ISOLATION": "Run `subsched isolation setup`.",
    "DISPATCH_OFF": "Run `subsched dashboard`, and turn the sensor on under Automation in Dagster's UI.",
    "NO_SLOT": "Wait, or raise execution.concurrency.",
    "TOO_MANY_OPEN_PRS": "Merge or close a pull request, or raise execution.max_open_prs.",
    "WINDOW_CLOSED": "Wait for the window, or start it now with `subsched run`.",
    "RUN_BUDGET_EXCEEDED": "Start another run, or raise execution.max_tasks_per_run.",
    "OUTAGE": "It is tried again by itself; `subsched doctor` looks for the cause.",
    "EXCLUDED_LABEL": "Remove the label from the issue.",
    "DEPENDENCY_CYCLE": "Remove an edge of the cycle, or give its order in dependencies.order.",
    "UNFINISHED_DEPENDENCY": "Get what it waits for delivered; `subsched explain` on that task says how.",
    "CAPACITY_COOLDOWN": "Wait for the reset, enable another agent, or see `subsched capacity`.",
    "NO_CAPACITY": "Wait for an agent to be free, or enable another.",
    "READY_FOR_REVIEW": "Review its pull request, and merge it.",
    "CLASHES": "Merge its partner, and then `subsched merge {key}` sends it back to an agent, on the new base.",
    "IN_PROGRESS": "Watch it with `subsched logs {key} --follow`, or stop it with `subsched cancel {key}`.",
    "RETRY": "It goes on by itself; `subsched logs {key}` shows the last attempt.",
}


class Explanation(BaseModel):
    issue_number: int | None
    key: str
    title: str
    current_status: Status
    dispatchable: bool
    """Whether it would start now under a grant."""
    selected_provider: str | None
    reason_codes: list[str]
    reasons: list[str]
    operator_actions: list[str]
    warnings: list[str]
    """Why its last attempt was delayed, and each sentence that looks like a dependency but was not read as one."""
    verdict: Judgement | None = None
    evidence: Evidence | None = None
    """What its last gate has shown."""


def explain(project: Project, key: str) -> Explanation:
    """Return why a task waits or runs, and what a person can do about it."""
    situation = _situation_with(project, key)
    view = next(each for each in overview(situation) if each.task.key == key)
    task, agent, dispatchable = view.task, None, False
    if task.complete:
        found = {"COMPLETE": "it is complete"}
    elif task.claim and not task.cancelled and not (task.claim.integrating and situation.project.merging.is_trial):
        agent = next(iter(task.claim.leases), None)
        found = {"IN_PROGRESS": f"its {task.stage} stage is {'running' if task.claim.run_id else 'about to start'}"}
    else:
        waits, dispatch = _prospects(situation, view)
        found = {_reason_code(wait): wait.reason for wait in waits if wait}
        dispatchable, agent = dispatch is not None, dispatch.agent if dispatch else None
    if "READY_FOR_REVIEW" in found and (clash := clash_of(situation, key)):
        found["CLASHES"] = clash
    if "READY_FOR_REVIEW" in found and (stop := situation.project.merging.stop):
        found["MERGING_STOPPED"] = stop.with_cure
    selector = f"--issues {key}" if task.is_issue else "--manifest FILE"
    # The other holds' reasons end with their own remedy.
    actions = [
        _ACTIONS[code].format(key=key, selector=selector) if code in _ACTIONS else text.rpartition("; ")[2]
        for code, text in found.items()
        if code in _ACTIONS or "; " in text
        if code != "READY_FOR_REVIEW" or found.keys().isdisjoint(("CLASHES", "MERGING_STOPPED"))
    ]
    return Explanation(
        issue_number=int(key) if task.is_issue else None,
        key=key,
        title=task.spec.title,
        current_status=view.status,
        dispatchable=dispatchable,
        selected_provider=agent,
        reason_codes=list(found),
        reasons=list(found.values()) or ["it starts at the daemon's next look"],
        operator_actions=actions,
        verdict=task.evidence.verdict if task.evidence else None,
        evidence=task.evidence,
        warnings=_last_delay(project, task, found.values())
        + [
            f'"{sentence}" looks like a dependency, but was not read as one; if one is meant, {HOW_TO_DEPEND}'
            for sentence in ([] if task.complete else unread_dependencies(key, task.spec))
        ],
    )


def _last_delay(project: Project, task: Task, reasons: Iterable[str]) -> list[str]:
    """Return why its last attempt was delayed, unless a reason says so. The next one may well wait for the same."""
    if not task.counters.delays or task.complete or task.cancelled:
        return []
    with project.store.read() as ledger:
        last = ledger.events(project.name, kind="delayed", key=task.key)[-1:]
    causes = [event.message.removeprefix("delayed: ") for event in last]
    return [f"its last attempt was delayed: {why}" for why in causes if not any(why in each for each in reasons)]


def _situation_with(project: Project, key: str) -> Situation:
    """Return the situation that the dispatcher sees, with this task on it even if it is long complete."""
    forge = project.settings.forge
    with project.store.read() as ledger:
        if key.isdecimal() and not ledger.find_task(project.name, key):
            raise SubschedError(
                f"#{key} is not queued. While a daemon runs, it queues {forge.selection} at each poll, unless they are "
                f"labelled {' or '.join(forge.exclude_labels) or ALWAYS_EXCLUDED}. "
                f"`subsched run --issues {key} --dry-run` queues it now"
            )
        task, situation = ledger.task(project.name, key), ledger.working_situation(project.name, project.settings)
    return situation if key in situation.tasks else situation.with_task(task)


def _prospects(situation: Situation, view: TaskView) -> tuple[list[Wait | None], Dispatch | None]:
    """Return what holds a task now, after a `resume` and then with a grant, and how a grant alone would start it.

    Each decision goes over the whole backlog, so one is made only where a pause or a missing grant hides the answer.
    """
    task, waits, paused = view.task, [view.wait], bool(situation.pause)
    if paused:
        waits.append(
            decide(resumed := _changed(situation, project=situation.project.but(paused=None))).waits.get(task.key)
        )
        if _lacks_at_most_a_grant(waits[-1]):
            waits.append(decide(_granted(resumed, task)).waits.get(task.key))
    if not _lacks_at_most_a_grant(view.wait):
        return waits, None
    decision = decide(_granted(situation, task))
    if off := unstarted(situation, decision.waits).get(task.key):
        return [*waits, off], None
    dispatch = next((each for each in decision.dispatches if each.key == task.key), None)
    return (waits if paused else [*waits, decision.waits.get(task.key)]), dispatch


def _lacks_at_most_a_grant(wait: Wait | None) -> bool:
    """Return whether the task might start under a grant. `decide` names a hold, a need or a pause first."""
    return wait is None or wait.code == "NO_GRANT"


def _granted(situation: Situation, task: Task) -> Situation:
    """Return the situation as it would be with a grant that lets this task start."""
    if any(
        selects(each.selecting(situation.settings), task) and situation.lacking_consents.get(each.id) == []
        for each in situation.grants
    ):
        return situation
    consents = Consents(native=True, billing_verified=True)
    selection = Selection(mode="list", keys=frozenset({task.key}))
    grant = Grant(id="supposed", project=task.project, holder="run", consents=consents, selection=selection)
    return _changed(situation, grants=[*situation.grants, grant])


def _changed(situation: Situation, **changes: Any) -> Situation:
    """Return the situation with other grants or another pause. Neither bears on the plan, so that is not made again."""
    changed = replace(situation, **changes)
    vars(changed).update(plan=situation.plan, fallbacks=situation.fallbacks)
    return changed


def _reason_code(wait: Wait) -> str:
    """Return the reason code that scripts see for a wait."""
    if wait.code or not wait.status:
        return wait.code or "OUTAGE"
    return (
        "NO_CAPACITY" if wait.status is Status.WAITING_CAPACITY and wait.brief else _CODES.get(wait.status, wait.status)
    )
