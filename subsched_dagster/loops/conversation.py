"""Hears what people answer on an issue: `/subsched` replies, and the label that approves an outsider's text."""

import re

from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.markup import visible
from subsched_dagster.lifecycle import following, holds, steering
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.reading import working_board
from subsched_dagster.loops.troubles import for_each_task, unless_forbidden
from subsched_dagster.project import Project

_COMMAND = re.compile(r"/subsched\s+(resolve|approve)\b(.*)", re.DOTALL | re.IGNORECASE)


def hear_commands(project: Project) -> None:
    """Act on what people have said on each open issue whose task waits for a person."""
    tasks = working_board(project).tasks.values()
    held = [task for task in tasks if task.is_issue and task.given_up and not task.spec.closed]

    def hear(seen: Task) -> None:
        listen = _notice_label if seen.hold and seen.hold.code is HoldCode.UNTRUSTED else _obey_commands
        unless_forbidden(project.store, project.name, "comments", lambda: listen(project, seen))

    for_each_task(project, "read its comments", tasks, held, hear)


def _notice_label(project: Project, seen: Task) -> None:
    """Lift the hold on an outsider's text once the issue has been labelled again. The next pass judges who did that."""
    labelled = project.forge.people.last_labelled(seen.key) if seen.spec.labels else None
    if labelled and (name := f"label:{labelled.isoformat()}") not in seen.followup.heard:
        with project.store.write() as ledger:
            if (task := ledger.task(project.name, seen.key)).version == seen.version:
                ledger.apply(following.labelled(task, name))


def _obey_commands(project: Project, seen: Task) -> None:
    """Carry out the first new `/subsched` command that fits the hold, and answer those before it that do not."""
    assert seen.hold
    for comment in project.forge.people.comments(seen.key):
        command, name = _COMMAND.match(visible(comment.body or "")), f"comment:{comment.id}"
        if not command or comment.is_ours or name in seen.followup.heard:
            continue
        if comment.created_at and seen.hold.since and comment.created_at < seen.hold.since.replace(microsecond=0):
            continue  # it answers an earlier hold
        approves, note = command[1].lower() == "approve", command[2].strip() or None
        refusal = _refusal(seen.hold.code, note, approves=approves)
        with project.store.write() as ledger:
            if (task := ledger.task(project.name, seen.key)).version != seen.version or ledger.stand_in(task):
                return
            task = task.having_heard(name)
            if not refusal:
                ledger.apply(steering.approve(task, note) if approves else steering.resolve(task, note))
                return
            seen = ledger.save(task)
            assert seen.hold
        project.forge.people.post(seen.key, f"{MARKER} refusal -->\n\nNothing was done: {refusal}")


def _refusal(hold: HoldCode, note: str | None, *, approves: bool) -> str | None:
    """Return why a command does not fit the hold, or None if it does."""
    if approves:
        return None if hold in holds.APPROVABLE else "this task waits for no approval."
    if note is None and hold in holds.NEED_A_NOTE:
        return "`/subsched resolve` sends the work back, so follow it with what should change."
    return None
