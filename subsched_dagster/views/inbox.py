"""Lists what waits for a person: questions, approvals, choices and failures, the most pressing first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from subsched_dagster.lifecycle.holds import FAILURES, HoldCode
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.views.survey import Survey

Kind = Literal["question", "plan", "change", "text", "pick", "failure", "stopped", "cancelled", "elsewhere"]
"""`stopped` is any other hold. For `elsewhere` no command helps: the cure is in an issue or in the settings."""
_KINDS: dict[HoldCode, Kind] = {
    **dict.fromkeys([*FAILURES, HoldCode.CI_FAILED], "failure"),
    HoldCode.AGENT_ASKED: "question",
    HoldCode.PLAN_APPROVAL: "plan",
    HoldCode.PROTECTED: "change",
    HoldCode.UNTRUSTED: "text",
    HoldCode.PICK: "pick",
}


@dataclass(frozen=True)
class Ask:
    """One thing that a person is asked to deal with."""

    survey: Survey
    view: TaskView
    kind: Kind
    holds_up: int
    """How many other tasks wait behind it."""

    @property
    def behind(self) -> list[TaskView]:
        key, held = self.view.task.key, self.survey.situation.plan.held
        if key in held:
            return [view for other, view in self.survey.views.items() if other != key and held.get(other) is held[key]]
        return [self.survey.views[other] for other in self.survey.behind.keys(key)]


def asks(surveys: Iterable[Survey]) -> list[Ask]:
    """Return the asks that hold up the most work first, and among equals the oldest."""

    def order(ask: Ask) -> tuple[int, float]:
        hold = ask.view.task.hold
        return -ask.holds_up, hold.since.timestamp() if hold and hold.since else 0

    return sorted((ask for survey in surveys for ask in _asks_of(survey)), key=order)


def ask_about(survey: Survey, view: TaskView) -> Ask | None:
    """Return what a person must do about this task, if anything."""
    task = view.task
    if view.status is Status.NEEDS_HUMAN:
        kind = _KINDS.get(task.hold.code, "stopped") if task.hold and task.needs_human else "elsewhere"
    elif view.status is Status.BLOCKED and view.wait and view.wait.code == "NO_CAPACITY":
        kind = "failure" if task.counters.agent_failures else "elsewhere"
    elif task.cancelled and any(survey.views[key].status is Status.BLOCKED for key in survey.behind.keys(task.key)):
        kind = "cancelled"
    else:
        return None
    return Ask(survey, view, kind, survey.behind.count(task.key))


def _asks_of(survey: Survey) -> Iterator[Ask]:
    needed = {key for view in survey.views.values() if view.status is Status.BLOCKED for key in view.needs}
    candidates = (view for key, view in survey.views.items() if view.stuck or key in needed)
    yield from filter(None, (ask_about(survey, view) for view in candidates))
    # One member stands for each dependency cycle.
    sizes = Counter(cycle.members[0] for cycle in survey.situation.plan.held.values())
    for key, size in sizes.items():
        if (view := survey.views[key]).status is Status.BLOCKED:
            yield Ask(survey, view, "elsewhere", size - 1)
