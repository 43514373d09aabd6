"""Keeps one status comment on each issue that work has begun on, or that waits for something."""

import hashlib
import re
from contextlib import suppress
from functools import partial

from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.rendering import as_text
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.steering import can_go_again
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.announcing import announce_holds
from subsched_dagster.loops.troubles import Troubles, unless_forbidden
from subsched_dagster.loops.writes import MAX_WRITES, may_write_status, take_notice
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.workspace.guards import without_credentials

STATUS_MARKER = f"{MARKER} status -->"
_WAITING = (Status.WAITING_DEPENDENCY, Status.BLOCKED, Status.NEEDS_HUMAN)
_NO_NEWS = ("pending", "none")
"""States of CI that are not worth one of the hour's writes."""
_SEAL = re.compile(rf"\n{MARKER} digest (\w+) -->")
_HEADLINES = {
    Status.NEEDS_HUMAN: "needs a human",
    Status.READY_FOR_REVIEW: "has opened a pull request",
    Status.COMPLETE: "has finished",
    Status.CANCELLED: "has stopped",
    Status.WAITING_CAPACITY: "waits for quota",
    Status.WAITING_DEPENDENCY: "waits for other work",
    Status.BLOCKED: "is blocked",
    Status.SKIPPED: "has skipped this",
    Status.FAILED: "has failed, and a fallback stands in",
}


def update_comments(project: Project) -> None:
    """Announce the new holds, and write the status comments whose text has changed."""
    situation = project.situation()  # the whole of it, as a task that finished long ago may still lack its last comment
    announce_holds(project, situation)
    if not project.settings.forge.status_comments:
        return
    troubles, stale = Troubles(project, "write its status comment"), []
    for view in overview(situation):
        if _has_comment(situation, view):
            with troubles.isolating((task := view.task).key):
                if task.followup.comment_digest != _digest(text := _status_text(situation, view)):
                    stale.append((task, text))
    # Those that failed last time go last, so that they cannot use up the poll's writes.
    for task, text in sorted(stale, key=lambda each: (bool(each[0].followup.troubles), not each[0].brief))[:MAX_WRITES]:
        if not (may_write_status(project) and (task.brief or take_notice(project))):
            break
        with troubles.isolating(task.key):
            unless_forbidden(project.store, project.name, "comments", partial(_post, project, task, text))
            with project.store.write() as ledger:  # one that is forbidden is tried again when its text changes
                ledger.save(ledger.task(project.name, task.key).following(comment_digest=_digest(text)))
    troubles.store(situation.tasks.values())


def _has_comment(situation: Situation, view: TaskView) -> bool:
    """Say whether an issue should have an up-to-date status comment. A hold has a comment of its own."""
    task, wait, is_written = view.task, view.wait, view.task.followup.comment_digest is not None
    if not task.is_issue or task.needs_human:
        return task.is_issue and is_written
    if task.brief or (is_written and task.cancelled):
        return True
    if not wait or wait.brief or wait.outage or wait.code == "EXCLUDED_LABEL":
        return False
    waits = view.status in _WAITING or (view.status is Status.WAITING_CAPACITY and not is_written)
    return waits and any(selects(grant.selecting(situation.settings), task) for grant in situation.grants)


def _post(project: Project, task: Task, text: str) -> None:
    """Edit the newest status comment, unless a person has: then that one stays, and a new one takes over."""
    people, text = project.forge.people, without_credentials(text, known_secrets(project, task))
    sealed = text.replace(STATUS_MARKER, f"{STATUS_MARKER}\n{MARKER} digest {_digest(text)} -->", 1)
    with suppress(NotFound):  # the issue has been deleted
        ours = [each for each in people.comments(task.key) if (each.body or "").startswith(STATUS_MARKER)]
        people.post(task.key, sealed, ours[-1].id if ours and _is_unedited(ours[-1].body or "", task) else None)


def _is_unedited(body: str, task: Task) -> bool:
    """Say whether a comment is as subsched wrote it. It carries its digest, which a kill may keep from the store."""
    seal = _SEAL.search(body)
    return _digest(_SEAL.sub("", body, 1)) == (seal[1] if seal else task.followup.comment_digest)


def _status_text(situation: Situation, view: TaskView) -> str:
    task, wait = view.task, view.wait
    pause = (
        situation.pause if situation.pause and situation.pause.for_pushes and wait and wait.code == "PAUSED" else None
    )
    parts = [
        STATUS_MARKER,
        f"**subsched {'is paused' if pause else _HEADLINES.get(view.status, 'is working on this')}.**",
    ]
    parts += [f"Pull request: {task.pr.url}"] if task.pr else []
    if task.followup.ci and task.followup.ci not in _NO_NEWS and not task.complete:
        parts.append(f"CI: {as_text(task.followup.ci)}")
    if pause:
        parts += [_sentence(pause.reason), "Once that is mended, `/subsched retry` or `subsched resume` goes on."]
    elif task.needs_human:
        place = "the pull request" if task.pr and task.pr.state == "open" else "this issue"
        parts.append(f"Its newest comment on {place} says why.")
    elif wait and view.status in (*_WAITING, Status.SKIPPED, Status.FAILED):
        parts.append(_sentence(wait.reason))
    elif task.cancelled:
        parts.append("`/subsched retry` takes it up again.")
    elif view.status is Status.READY_FOR_REVIEW:
        parts.append("To ask for a change, comment there.")
    elif can_go_again(task):
        parts.append("If it is not settled, see that this issue is open, and write `/subsched retry` and what is left.")
    return "\n\n".join(parts)


def _sentence(reason: str) -> str:
    return as_text(f"{reason[:1].upper()}{reason[1:]}.")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
