"""Writes the comment for a hold, with all that a person needs to decide on it."""

from subsched_dagster.forges.comments import MAX_QUOTE, quoted
from subsched_dagster.forges.rendering import as_text, indented, rendered
from subsched_dagster.lifecycle.holds import FAILURES, Hold, HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.shown_diff import shown_diff
from subsched_dagster.project import Project
from subsched_dagster.scheduling.behind import Behind
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.competition.comparison import summary_of
from subsched_dagster.text import code_span, display, head, inert, tail

MAX_NAMES, MAX_DIFF = 20, 40_000
_OUTPUT_LINES, _OUTPUT = 40, 4000
_RETRY = "`/subsched retry` tries again, and any words after it go to the agent."
_APPROVE = "`/subsched approve` accepts it. `/subsched resolve`, followed by what should change, sends it back."
_WORDS = {
    HoldCode.AGENT_ASKED: ("has a question", "Reply here, and the work goes on."),
    HoldCode.PLAN_APPROVAL: ("asks you to approve its plan", _APPROVE),
    HoldCode.PROTECTED: ("asks you to approve a change before it is pushed", _APPROVE),
    HoldCode.UNTRUSTED: ("waits for a maintainer", "Read the issue's text, then remove its label and add it again."),
    HoldCode.PICK: (
        "asks you to choose",
        "`/subsched pick` and a slot's number chooses. `/subsched resolve` and what should change sends all back.",
    ),
    HoldCode.PUSH_REFUSED: ("may not push this", "Once that is mended, `/subsched retry` pushes the same commit."),
    HoldCode.ADDRESSED: ("has not started", "It starts if that is closed unmerged, or after `/subsched retry`."),
    HoldCode.PR_CLOSED: ("has stopped", "Reopen it, or write `/subsched resolve` followed by what should change."),
}
"""A hold's headline, and the way out of it."""


def hold_text(project: Project, situation: Situation, task: Task) -> str:
    assert task.hold
    headline, _ = _words(task.hold)
    behind = Behind(situation).keys(task.key)
    names = ", ".join(map(display, behind[:MAX_NAMES])) + (
        f" and {len(behind[MAX_NAMES:])} more" if behind[MAX_NAMES:] else ""
    )
    parts = [f"**subsched {headline}.**", *_grounds(project, task, task.hold)]
    parts += [f"Waiting behind it: {names}." if behind else "Nothing else waits for it.", way_out(task.hold)]
    return "\n\n".join(filter(None, parts))


def way_out(hold: Hold) -> str:
    return _words(hold)[1]


def _words(hold: Hold) -> tuple[str, str]:
    return _WORDS.get(hold.code, ("has failed" if hold.code in FAILURES else "is stuck", _RETRY))


def _grounds(project: Project, task: Task, hold: Hold) -> list[str]:
    reason = as_text(hold.reason[:1].upper() + hold.reason[1:])
    if hold.code is HoldCode.AGENT_ASKED and hold.detail:
        return [f"{code_span(hold.reason.partition(' asks')[0])} asks:", rendered(hold.detail)]
    if hold.code is HoldCode.PR_CLOSED and task.pr:
        return [f"Its pull request was closed unmerged: {task.pr.url}"]
    if hold.code is HoldCode.PLAN_APPROVAL:
        cut = f"The plan is cut here. `subsched checkout {task.key}` has all of it."
        return [indented(task.plan), cut if len(task.plan) > MAX_QUOTE else ""]
    if hold.code is HoldCode.PROTECTED and task.commits.base and task.commits.verified:
        diff = shown_diff(project, task, task.commits.base, task.commits.verified, MAX_DIFF)
        return [reason, indented(head(task.summary, 3000)) if task.summary else "", diff]
    if hold.code is HoldCode.PICK:
        return _candidates(project, task)
    output = tail("\n".join(hold.detail.strip().splitlines()[-_OUTPUT_LINES:]), _OUTPUT)
    return [reason, _failing(task, hold), f"The end of the output:\n\n{quoted(output)}" if output else ""]


def _failing(task: Task, hold: Hold) -> str:
    findings = task.evidence.findings if task.evidence and hold.code is HoldCode.GATE_FAILED else ()
    if not (found := next((each for each in findings if each.kind == "failing" and each.tests), None)):
        return ""
    names = [code_span(inert(name), 300) for name in found.tests[:MAX_NAMES]]
    names += [f"and {found.count - len(names)} more"] if found.count > len(names) else []
    return "These tests fail:\n\n" + "\n".join(f"- {name}" for name in names)


def _candidates(project: Project, task: Task) -> list[str]:
    assert task.contest
    contest, parts = task.contest, []
    for each in contest.successes:
        facts = summary_of(each, contest)
        standing = "; ".join(f"{name}: {facts[name]}" for name in ("agent", "gate", "verdict", "tests") if facts[name])
        parts += [
            f"### Slot {each.slot}",
            as_text(head(standing, 500)),
            indented(facts["summary"]) if facts["summary"] else "",
        ]
        parts += (
            [shown_diff(project, task, contest.base, each.head, MAX_DIFF // len(contest.successes))]
            if each.head
            else []
        )
    return parts
