"""Announces each hold with a new comment, which notifies people, and with a label that goes when the hold does."""

from contextlib import suppress
from functools import partial

from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.comments import HOLD_LABEL, MARKER
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.hold_text import hold_text
from subsched_dagster.loops.troubles import for_each_task, unless_forbidden
from subsched_dagster.loops.writes import MAX_WRITES, may_answer
from subsched_dagster.project import Project
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.workspace.guards import without_credentials


def announce_holds(project: Project, situation: Situation) -> None:
    def is_stale(task: Task) -> bool:
        places = _places(project, task)
        return places != task.followup.flagged or (bool(places) and _name(task) != task.followup.announced)

    stale = filter(is_stale, situation.tasks.values())
    # Those that failed last time go last, so that they cannot use up the poll's writes.
    chosen = sorted(stale, key=lambda task: bool(task.followup.troubles))[:MAX_WRITES]
    for_each_task(
        project, "announce its hold", situation.tasks.values(), chosen, partial(_announce, project, situation)
    )


def _places(project: Project, task: Task) -> tuple[int, ...]:
    """Return the issue and its open pull request, if they should show a hold. The conversation is on the last."""
    if not (project.settings.forge.status_comments and task.is_issue and task.needs_human) or task.spec.closed:
        return ()
    if task.hold_code is HoldCode.UNTRUSTED and not (task.brief or task.spec.labels):  # nobody has asked for it
        return ()
    return (int(task.key), task.pr.number) if task.pr and task.pr.state == "open" else (int(task.key),)


def _name(task: Task) -> str:
    assert task.hold
    return f"{task.hold.code} {task.hold.since:%Y%m%dT%H%M%S.%f}" if task.hold.since else task.hold.code


def _announce(project: Project, situation: Situation, task: Task) -> None:
    people, places, flagged = project.forge.people, _places(project, task), task.followup.flagged
    if not may_answer(project):
        return
    writes = (
        [partial(_comment, project, situation, task, places[-1])]
        if places and _name(task) != task.followup.announced
        else []
    )
    writes += [partial(people.label, number, [HOLD_LABEL]) for number in places if number not in flagged]
    writes += [partial(people.unlabel, number, HOLD_LABEL) for number in flagged if number not in places]
    for write in writes:
        with suppress(NotFound):  # the issue has been deleted
            unless_forbidden(project.store, project.name, "comments", write)
    with project.store.write() as ledger:
        announced = _name(task) if places else task.followup.announced
        ledger.save(ledger.task(project.name, task.key).following(flagged=places, announced=announced))


def _comment(project: Project, situation: Situation, task: Task, number: int) -> None:
    people, mark = project.forge.people, f"{MARKER} hold {_name(task)} -->"
    if not any((each.body or "").startswith(mark) for each in people.comments(number)):
        text = without_credentials(hold_text(project, situation, task), known_secrets(project, task))
        people.post(number, f"{mark}\n\n{text}")
