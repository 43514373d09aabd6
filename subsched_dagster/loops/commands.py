"""Carries out the `/subsched` commands that people type on the forge, and says why where it does not."""

import re
from collections.abc import Sequence
from functools import partial

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.remarks import Command, Remark, asks_for_something
from subsched_dagster.forges.rendering import as_text
from subsched_dagster.lifecycle import following, merging, steering
from subsched_dagster.lifecycle.holds import APPROVABLE, FAILURES, NEED_A_NOTE, HoldCode
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.hold_text import way_out
from subsched_dagster.loops.troubles import unless_forbidden
from subsched_dagster.loops.writes import may_answer
from subsched_dagster.project import Project
from subsched_dagster.scheduling.train import may_ask_for_merge
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.text import code_span, inert

_VERBS = ("retry", "cancel", "approve", "resolve", "pick", "merge")
_HELP = """- `/subsched retry` tries again what has stopped.
- `/subsched resolve` and your words answer a hold, or send back what waits for approval.
- `/subsched approve` accepts the plan or the change that waits.
- `/subsched pick` and a number chooses a competition's winner.
- `/subsched merge` gates the pull request on the newest base, and merges it.
- `/subsched cancel` stops the work, and keeps it."""
_OUTSIDER_TOLD = "outsider"
_TAKE_A_COMMAND = (*FAILURES, *NEED_A_NOTE, HoldCode.REJECTED)


class Refused(SubschedError):
    pass


def obey(project: Project, key: str, number: int, remark: Remark, command: Command, said: Sequence[Remark]) -> None:
    """Act on a command on the issue or pull request `number`, where all of `said` stands, and acknowledge it."""
    people = project.forge.people
    try:
        if remark.by == "writer" and command.verb in ("retry", "resolve"):
            _check_open(project, project.task(key))
        with project.store.write() as ledger:
            _carry_out(project, ledger, ledger.task(project.name, key).having_heard(remark.name), remark, command)
    except Refused as refusal:
        mark, is_outsider = f"{MARKER} refusal {remark.name} -->", remark.by == "outsider"
        # Outsiders get one reply a task between them, or they could use up the forge's allowance.
        is_told = is_outsider and _OUTSIDER_TOLD in project.task(key).followup.heard
        if not is_told and not any(each.mark == mark for each in said):
            text = f"{mark}\n\nNothing was done: {refusal}"
            unless_forbidden(project.store, project.name, "comments", lambda: people.reply(number, remark.thread, text))
        with project.store.write() as ledger:
            ledger.save(ledger.task(project.name, key).having_heard(remark.name, *[_OUTSIDER_TOLD] * is_outsider))
    else:
        people.react(number, remark, "+1")


def remind(project: Project, task: Task, number: int, new: Sequence[Remark], said: Sequence[Remark]) -> None:
    """Tell a writer who has answered a hold in plain words that it takes a command. A hold gets one such reply."""
    if not (task.hold and task.hold.since and task.hold_code in _TAKE_A_COMMAND and task.followup.flagged):
        return
    mark, account = f"{MARKER} reminder {task.hold.since.timestamp()} -->", task.pr.author if task.pr else ""
    asked = [each for each in new if each.by == "writer" and follows_hold(each, task) and each.asks(account)]
    if asked and may_answer(project) and not any(each.mark == mark for each in said):
        text = f"{mark}\n\nWords alone do not end this hold. {way_out(task.hold)}"
        reply = partial(project.forge.people.reply, number, asked[-1].thread, text)
        unless_forbidden(project.store, project.name, "comments", reply)


def _check_open(project: Project, task: Task) -> None:
    """Refuse to take up a closed issue again, as it would be dropped at once."""
    if (task.cancelled or steering.can_go_again(task)) and project.forge.tracker.refresh(task).closed:
        raise Refused("the issue is closed. Reopen it, and then write that again.")


def follows_hold(remark: Remark, task: Task) -> bool:
    """Say whether a remark was made since the task's hold began. The forge's times are in whole seconds."""
    return not (remark.at and task.hold and task.hold.since and remark.at < task.hold.since.replace(microsecond=0))


def _carry_out(project: Project, ledger: Ledger, task: Task, remark: Remark, command: Command) -> None:
    if remark.by != "writer":
        raise Refused("only people with write access can give commands.")
    if command.verb not in _VERBS:
        typed = code_span(inert(f"/subsched {command.verb}"), 60)
        raise Refused(f"{typed} is no command. Write one of these in a new comment:\n\n{_HELP}")
    if stand_in := ledger.stand_in(task):
        raise Refused(f"this task has failed, and its fallback {stand_in.name} has taken over.")
    state = ledger.project(project.name)
    if command.verb == "retry" and state.paused and state.paused.for_pushes:
        ledger.put_project(state.but(paused=None))
        ledger.record(project.name, "resumed", f"resumed by {remark.author}")
        if not (task.given_up or task.cancelled):
            ledger.save(task)
            return
    if command.verb == "merge":
        ledger.apply(_merge_request(project, ledger, task, remark, command))
    else:
        ledger.apply(_move(project, task, remark, command))


def _merge_request(project: Project, ledger: Ledger, task: Task, remark: Remark, command: Command) -> Move:
    """Ask for the merge of the head that the writer must have seen."""
    if not may_ask_for_merge(ledger.working_situation(project.name, project.settings), task):
        raise Refused("subsched may not merge here. Its operator allows that with `--allow-merge`.")
    if command.rest and asks_for_something(command.rest):
        raise Refused("that comment says more than `/subsched merge`. Write the command alone, once all is settled.")
    try:
        move = merging.requested(task, remark.author, remark.at or ledger.now, remark.name)
    except SubschedError as error:
        raise Refused(f"{as_text(str(error))}.") from None
    if task.pr and task.pr.head != task.commits.verified:
        raise Refused(f"its newest commit was not gated. Merge it yourself, or run `subsched merge {task.key}`.")
    if remark.at and task.followup.pushed_at and remark.at < task.followup.pushed_at.replace(microsecond=0):
        raise Refused("it has got new commits since you wrote that. Look at them, and write it again.")
    return move


def _move(project: Project, task: Task, remark: Remark, command: Command) -> Move:
    verb, note = command.verb, command.rest or None
    if verb == "cancel":
        if task.complete or task.cancelled:
            raise Refused(f"this task is {'complete' if task.complete else 'cancelled'} already.")
        return steering.cancel(task, f"by {remark.author}")
    if verb == "retry" and (task.cancelled or steering.can_go_again(task)):
        return steering.retry(task, note, project.settings)
    if verb == "resolve" and note and steering.can_go_again(task):
        return steering.resolve(task, note)
    if verb in ("retry", "resolve") and note and following.takes_comments(task) and not (task.given_up or task.claim):
        return following.commented(task, {remark.name: note}, places=[remark.thread])
    _check_hold(task, remark, verb)
    if verb == "approve":
        return steering.approve(task, note, remark.author)
    if verb == "pick":
        slots = [each.slot for each in task.contest.successes] if task.contest else []
        if not (slot := re.match(r"(?:slot )?#?([0-9]{1,3})\b", command.rest, re.I)) or int(slot[1]) not in slots:
            raise Refused(f"follow `/subsched pick` with one of the slots {', '.join(map(str, slots))}.")
        return steering.pick(task, int(slot[1]), project.settings, remark.author)
    if not note and task.hold_code in NEED_A_NOTE:
        raise Refused(f"`/subsched {verb}` sends the work back, so follow it with what should change.")
    return steering.retry(task, note, project.settings) if verb == "retry" else steering.resolve(task, note)


def _check_hold(task: Task, remark: Remark, verb: str) -> None:
    """Refuse a command that answers a hold, unless it fits the one that the task has."""
    code = task.hold_code
    if task.cancelled:
        raise Refused("this task is cancelled. `/subsched retry` takes it up again.")
    if code is HoldCode.UNTRUSTED:
        raise Refused("a comment cannot vouch for a text that may still be edited. Remove its label and add it again.")
    if verb == "approve" and code not in APPROVABLE:
        raise Refused("this task waits for no approval.")
    if verb == "pick" and code is not HoldCode.PICK:
        raise Refused("this task waits for no choice.")
    if not task.given_up:
        doing = "is complete" if task.complete else "has not stopped"
        hint = " To ask for a change, comment on the pull request." if task.pr and not task.complete else ""
        raise Refused(f"this task {doing}, so there is nothing to {verb}.{hint}")
    if not follows_hold(remark, task):
        raise Refused("that was written before the present hold began. Read the newest comment, and answer that.")
