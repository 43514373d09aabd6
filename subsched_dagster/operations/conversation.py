"""Talks with people where they look: one status comment an issue, and their `/subsched` replies."""

import hashlib
import re

from subsched_dagster.core import reviewing, workflow
from subsched_dagster.core.board import Status
from subsched_dagster.core.overview import Standing, overview
from subsched_dagster.core.task import HoldCode, Task
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.github.description import MARKER, quoted
from subsched_dagster.forges.markup import visible
from subsched_dagster.project import Project
from subsched_dagster.stages.guarding import known_secrets
from subsched_dagster.workspace.guards import without_credentials

STATUS_MARKER = f"{MARKER} status -->"
MAX_WRITES = 10
"""In one poll, to stay clear of GitHub's limit on creating content."""
_COMMAND = re.compile(r"/subsched\s+(resolve|approve)\b(.*)", re.DOTALL | re.IGNORECASE)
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


def hear_commands(project: Project) -> None:
    for seen in project.board().tasks.values():
        if seen.is_issue and seen.hold and seen.given_up and not seen.spec.closed:
            (_notice_label if seen.hold.code is HoldCode.UNTRUSTED else _hear)(project, seen)


def _notice_label(project: Project, seen: Task) -> None:
    """An outsider's text is approved by labelling, whose time GitHub records. The next pass judges who did it."""
    labelled = project.github.people.last_labelled(seen.key) if seen.spec.labels else None
    if labelled and (name := f"label:{labelled.isoformat()}") not in seen.followup.heard:
        with project.write() as ledger:
            if (task := ledger.task(project.name, seen.key)).version == seen.version:
                task = task.but(hold=None).following(heard=task.followup.heard | {name})
                ledger.apply(workflow.Move(task, "updated", "it has been labelled"))


def _hear(project: Project, seen: Task) -> None:
    assert seen.hold
    for comment in project.github.people.comments(seen.key):
        command, name = _COMMAND.match(visible(comment.body or "")), f"comment:{comment.id}"
        if not command or comment.is_ours or name in seen.followup.heard:
            continue
        if comment.created_at and seen.hold.since and comment.created_at < seen.hold.since.replace(microsecond=0):
            continue  # it answers an earlier hold
        approves = command[1].lower() == "approve"
        fits = not approves or seen.hold.code in reviewing.APPROVABLE
        with project.write() as ledger:
            if (task := ledger.task(project.name, seen.key)).version != seen.version or ledger.stand_in(task):
                return
            task = task.following(heard=task.followup.heard | {name})
            if fits:
                ledger.apply(
                    reviewing.approved(task) if approves else workflow.revive(task, command[2].strip() or None)
                )
                return
            seen = ledger.save(task)
            assert seen.hold


def update_status_comments(project: Project) -> None:
    if not project.settings.github.status_comments:
        return
    begun = [each for each in overview(project.board()) if each.task.is_issue and each.task.brief]
    texts = ((each.task, _status_text(each)) for each in begun)
    stale = [(task, text) for task, text in texts if task.followup.comment_digest != _digest(text)]
    for seen, text in stale[:MAX_WRITES]:
        people, known = project.github.people, seen.followup.comment_id
        try:
            # A kill may have come between posting it and storing its id.
            known = known or next(
                (each.id for each in people.comments(seen.key) if (each.body or "").startswith(STATUS_MARKER)), None
            )
            known = people.post(seen.key, without_credentials(text, known_secrets(project, seen)), known)
        except NotFound:  # the issue has been deleted
            known = None
        with project.write() as ledger:
            ledger.save(ledger.task(project.name, seen.key).following(comment_id=known, comment_digest=_digest(text)))


def _status_text(standing: Standing) -> str:
    task = standing.task
    parts = [STATUS_MARKER, f"**subsched {_HEADLINES.get(standing.status, 'is working on this')}.**"]
    parts += [f"Pull request: {task.pr.url}"] if task.pr else []
    parts += ["CI:", quoted(task.followup.ci)] if task.followup.ci and not task.complete else []
    if task.hold and task.needs_human:
        parts += [quoted(task.hold.reason), *([quoted(task.plan)] if task.hold.code is HoldCode.PLAN_APPROVAL else [])]
        if task.hold.code is HoldCode.UNTRUSTED:
            parts.append("With write access, read the text, then remove its label and add it again.")
        elif task.hold.code is HoldCode.PICK:
            parts.append(f"The operator compares them with `subsched pick {task.key}`, or in the UI.")
        else:
            approve = "`/subsched approve`, or " if task.hold.code in reviewing.APPROVABLE else ""
            parts.append(f"With write access, reply {approve}`/subsched resolve` followed by your answer.")
    elif standing.status in (
        Status.NEEDS_HUMAN,
        Status.BLOCKED,
        Status.WAITING_DEPENDENCY,
        Status.SKIPPED,
        Status.FAILED,
    ):
        parts.append(quoted(standing.reason or ""))
    return "\n\n".join(parts)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
