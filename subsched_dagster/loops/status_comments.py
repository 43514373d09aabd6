"""Keeps one status comment on each issue that work has begun on."""

import hashlib
import re
from contextlib import suppress
from functools import partial

from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.comments import MARKER, quoted, quoted_prose
from subsched_dagster.lifecycle import holds
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.troubles import Troubles, unless_forbidden
from subsched_dagster.project import Project
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.workspace.guards import without_credentials

STATUS_MARKER = f"{MARKER} status -->"
MAX_WRITES = 10
"""The most comments that one poll writes, to stay clear of the forge's limit on creating content."""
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


def update_status_comments(project: Project) -> None:
    """Write the status comments whose text has changed."""
    if not project.settings.forge.status_comments:
        return
    board = project.board()  # the whole of it, as a task that finished long ago may still lack its last comment
    troubles, stale = Troubles(project, "write its status comment"), []
    for view in overview(board):
        if (task := view.task).is_issue and task.brief:
            with troubles.isolating(task.key):
                if task.followup.comment_digest != _digest(text := _status_text(view)):
                    stale.append((task, text))
    # Those that failed last time go last, so that they cannot use up the poll's writes.
    for task, text in sorted(stale, key=lambda each: bool(each[0].followup.troubles))[:MAX_WRITES]:
        with troubles.isolating(task.key):
            unless_forbidden(project.store, project.name, "comments", partial(_post, project, task, text))
            with project.store.write() as ledger:  # one that is forbidden is tried again when its text changes
                ledger.save(ledger.task(project.name, task.key).following(comment_digest=_digest(text)))
    troubles.store(board.tasks.values())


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


def _status_text(view: TaskView) -> str:
    task = view.task
    parts = [STATUS_MARKER, f"**subsched {_HEADLINES.get(view.status, 'is working on this')}.**"]
    parts += [f"Pull request: {task.pr.url}"] if task.pr else []
    parts += ["CI:", quoted(task.followup.ci)] if task.followup.ci and not task.complete else []
    if task.hold and task.needs_human:
        parts += [quoted_prose(task.hold.reason)]
        parts += [quoted(task.plan)] if task.hold.code is HoldCode.PLAN_APPROVAL else []
        if task.hold.code is HoldCode.UNTRUSTED:
            parts.append("With write access, read the text, then remove its label and add it again.")
        elif task.hold.code is HoldCode.PICK:
            parts.append(f"The operator compares them with `subsched pick {task.key}`, or in the UI.")
        else:
            approve = "`/subsched approve`, or " if task.hold.code in holds.APPROVABLE else ""
            parts.append(f"With write access, reply {approve}`/subsched resolve` followed by your answer.")
    elif view.status in (
        Status.NEEDS_HUMAN,
        Status.BLOCKED,
        Status.WAITING_DEPENDENCY,
        Status.SKIPPED,
        Status.FAILED,
    ):
        parts.append(quoted_prose(view.wait.reason if view.wait else ""))
    return "\n\n".join(parts)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
