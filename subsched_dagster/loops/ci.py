"""Works out what a pull request's CI calls for: a repair, or only other words for its state."""

from collections.abc import Sequence
from functools import partial

from subsched_dagster.forges.base import NOTHING, CiCheck, PullMarks
from subsched_dagster.lifecycle import following
from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.troubles import record_forbidden
from subsched_dagster.project import Project
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.stages.train.clearing import CI_PATIENCE, phase, unreported
from subsched_dagster.text import one_line


def ci_step(project: Project, task: Task, marks: PullMarks, situation: Situation) -> Step | None:
    """Return the step that records a change in CI, or that has a failure repaired unless the base has it too."""
    assert task.pr
    pr, ci, (is_starting, is_patient) = task.pr, project.forge.ci, phase(task, situation.now)
    checks = [] if marks.ci == NOTHING else ci.of(pr.head)
    for check in (unreadable := _in_state(checks, "unreadable")):
        record_forbidden(project.store, project.name, check.name, check.detail)
    failed, is_running = _in_state(checks, "failed"), is_patient and bool(_in_state(checks, "pending"))
    if is_running or (is_starting and failed and task.followup.reworded):  # a new title is checked anew
        words = ["pending", *_unknowns(checks)]
    elif failed:
        on_base = {check.name for check in _in_state(ci.of(pr.base), "failed")}
        if own := [check for check in failed if check.name not in on_base]:
            if task.hold:
                return None
            logs = "\n\n".join(f"{check.name}:\n{ci.log(check)}" for check in own[:5])
            names = [check.name for check in own]
            return lambda task: following.ci_failed(task, pr.head, names, logs, situation.settings)
        words = [f"failed on {pr.base} too, so not repaired: {_names(failed)}", *_unknowns(checks)]
    else:
        required = [] if unreadable or (is_starting and not checks) else ci.required(pr.base)
        missing = unreported(required, checks)
        words = _unless_failed(checks, missing, is_starting=is_starting)
    state, green = "; ".join(words), not failed and not is_running and bool(_in_state(checks, "passed"))
    is_new = state != task.followup.ci or (green and task.hold)
    return partial(following.ci_changed, state=state, green=green) if is_new else None


def _unless_failed(checks: Sequence[CiCheck], missing: Sequence[str], *, is_starting: bool) -> list[str]:
    """Return the words for CI in which nothing has failed, and nothing is waited for but what is `missing`."""
    if is_starting and (missing or not checks):
        return ["pending", *_unknowns(checks)]
    silent = [f"{check.name} ({check.detail})" for check in _in_state(checks, "void")]
    silent += [
        f"{check.name} (not finished after {CI_PATIENCE.seconds // 3600} h)" for check in _in_state(checks, "pending")
    ]
    silent += [f"{name} (required, and never reported)" for name in missing]
    words = [*_unknowns(checks), *([f"no result from {one_line(', '.join(silent), 300)}"] if silent else [])]
    passed = _in_state(checks, "passed")
    return [*words, f"{len(passed)} passed"] if words and passed else words or ["passed" if passed else "none"]


def _unknowns(checks: Sequence[CiCheck]) -> list[str]:
    """Name the checks that wait for a person, and those that the token may not read."""
    kinds = {"needs action:": "needs_action", "the token cannot read": "unreadable"}
    return [f"{words} {_names(found)}" for words, state in kinds.items() if (found := _in_state(checks, state))]


def _in_state(checks: Sequence[CiCheck], state: str) -> list[CiCheck]:
    return [check for check in checks if check.state == state]


def _names(checks: Sequence[CiCheck]) -> str:
    return one_line(", ".join(dict.fromkeys(check.name for check in checks)))
