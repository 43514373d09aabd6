"""Hears what people say on a task's issue and pull request: commands, answers, requests, and labels."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import partial

from subsched_dagster.forges.base import NOTHING, News, PullMarks
from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.remarks import Remark, command_in, is_for_someone_else, is_only_thanks, split_by_home
from subsched_dagster.lifecycle import following, steering
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.commands import follows_hold, obey, remind
from subsched_dagster.loops.reading import apply_step
from subsched_dagster.loops.troubles import for_each_task, unless_forbidden
from subsched_dagster.loops.writes import MAX_WRITES, may_answer
from subsched_dagster.project import Project
from subsched_dagster.stages.runner.vetting import selecting_labels
from subsched_dagster.store.looks import Looks
from subsched_dagster.text import head, tail

MAX_CONTEXT = 20_000


def listen(project: Project, news: News, looks: Looks, passed_over: Container[str]) -> None:
    """Read each issue and pull request on which something may have been said, and act on that."""
    with project.store.read() as ledger:
        tasks = [task for task in ledger.tasks(project.name).values() if task.is_issue]

    def hear(task: Task) -> None:
        for number, look in _due(task, news, looks):
            is_done = unless_forbidden(
                project.store, project.name, "comments", partial(_hear, project, task.key, number, looks)
            )
            if is_done is not False:
                looks.done(look)

    for_each_task(project, "read its comments", tasks, (task for task in tasks if task.key not in passed_over), hear)


def _due(task: Task, news: News, looks: Looks) -> list[tuple[int, str]]:
    """Return the task's issue and its pull request, as far as they must be read, each with its look's name."""
    marks: dict[int, str | None] = {}
    hold, activity = task.hold.since if task.hold and task.given_up else None, news.recent.get(int(task.key))
    if (hold and not task.spec.closed) or (activity and (activity.comments or task.complete)):
        marks[int(task.key)] = activity.mark if activity else ""
    facts = {int(task.key): (hold, task.complete)}
    if task.pr and not task.complete:
        marks[task.pr.number] = news.pulls.get(task.pr.number, PullMarks()).talk
    elif task.pr and (activity := news.recent.get(task.pr.number)) and activity.comments:
        marks[task.pr.number] = activity.mark
    if task.pr:
        facts[task.pr.number] = (hold, _takes_requests(task))
    return [
        (n, f"talk:{n}") for n, mark in marks.items() if mark != NOTHING and looks.is_due(f"talk:{n}", mark, facts[n])
    ]


def _takes_requests(task: Task) -> bool:
    return following.takes_comments(task) and not task.claim


def _hear(project: Project, key: str, number: int, looks: Looks) -> bool:
    """Act on all that is new on one issue or pull request. Return False if some of it has to wait."""
    is_pull = number != int(key)
    said = project.forge.people.remarks(number, reviews=is_pull)
    known = project.task(key).followup.heard
    new = [each for each in split_by_home(said, looks.since)[1] if each.by != "subsched" and each.name not in known]
    commands = [(remark, command) for remark in new if remark.by != "bot" and (command := command_in(remark.text))]
    for remark, command in commands[:MAX_WRITES]:
        if not may_answer(project) and (command.verb != "cancel" or remark.by != "writer"):
            return False
        obey(project, key, number, remark, command, said)
    task = project.task(key)
    new = new if is_pull else _not_in_brief(task, new, said)
    step, heard = _answer(task, new) or (_requests(task, new, said) if is_pull else (_labelling(project, task), []))
    if not step and not commands:
        remind(project, task, number, new, said)
    if step and apply_step(project.store, task, step).version == task.version:
        return False
    for remark in heard[-MAX_WRITES:] if heard and may_answer(project) else ():
        project.forge.people.react(number, remark, "eyes")
    return len(commands) <= MAX_WRITES


def _not_in_brief(task: Task, new: Sequence[Remark], said: Sequence[Remark]) -> list[Remark]:
    """Leave out the issue's comments that the agent was given. The same words, said once more, are new."""
    left, known = Counter(task.text.comments), set[str]()
    for remark in said:
        if remark.by == "writer" and left[remark.text] > 0:
            left[remark.text] -= 1
            known.add(remark.name)
    return [each for each in new if each.name not in known]


def _answer(task: Task, new: Sequence[Remark]) -> tuple[Step, list[Remark]] | None:
    """Return the step that takes the writers' replies to an agent's question as its answer, and those replies."""
    if task.hold_code is not HoldCode.AGENT_ASKED:
        return None
    account = task.pr.author if task.pr else ""
    replies = [
        each
        for each in new
        if each.by == "writer" and each.text and follows_hold(each, task)
        if not (command_in(each.text) or is_only_thanks(each.text))
        if " " not in each.text or not is_for_someone_else(each.text, account)  # such as "/health" or "@cache"
    ]
    note, names = head("\n\n".join(each.with_place for each in replies), MAX_CONTEXT), [each.name for each in replies]
    return (lambda task: steering.resolve(task.having_heard(*names), note), replies) if replies else None


def _requests(task: Task, new: Sequence[Remark], said: Sequence[Remark]) -> tuple[Step | None, list[Remark]]:
    """Return the step that sends all that has been asked on a pull request to one revision, and those remarks."""
    assert task.pr
    if not _takes_requests(task) or not (asked := [each for each in new if each.asks(task.pr.author)]):
        return None, []
    feedback = {each.name: each.with_place for each in asked}
    places = [each.thread for each in asked]
    return partial(following.commented, feedback=feedback, context=_context(asked, said), places=places), asked


def _context(asked: Sequence[Remark], said: Sequence[Remark]) -> str:
    """Return the rest of the conversation. The threads that were asked in come last, where no cut reaches them."""
    threads = {each.thread.id for each in asked if each.thread}

    def is_near(remark: Remark) -> bool:
        return remark.thread is not None and remark.thread.id in threads

    def line(remark: Remark) -> str:
        if remark.by == "outsider":
            return "(A comment by someone without write access is left out.)"
        return f"{'Your earlier answer' if remark.mark else remark.author}: {remark.with_place}"

    talk = [each for each in said if each not in asked and each.text and not command_in(each.text)]
    talk = [each for each in talk if not each.mark or each.mark.startswith(f"{MARKER} reply")]
    lines = [line(each) for each in sorted(talk, key=is_near) if each.by != "outsider" or is_near(each)]
    heading = "What else was said on the pull request, to be acted on only where a new comment refers to it:\n\n"
    return heading + tail("\n\n".join(lines), MAX_CONTEXT) if lines else ""


def _labelling(project: Project, task: Task) -> Step | None:
    """Return the step that a new label on the issue calls for: another look at an outsider's text, or a new round."""
    forge = project.forge
    if task.hold_code is HoldCode.UNTRUSTED:
        labelled = forge.people.last_labelled(task.key) if task.spec.labels else None
        name = f"label:{labelled.isoformat()}" if labelled else None
        return partial(following.labelled, name=name) if name and name not in task.followup.heard else None
    if not (task.pr and steering.can_go_again(task)) or (spec := forge.tracker.refresh(task)).closed:
        return None
    labelled = forge.people.last_approved(task.key, spec, selecting_labels(project))
    merged_at = labelled and (task.pr.merged_at or forge.host.pull_request(task.pr).merged_at)
    if not (labelled and merged_at and labelled > merged_at):
        return None
    return lambda task: steering.next_round(
        task.but(spec=spec), "labelled again after its merge, so it gets a new round"
    )
