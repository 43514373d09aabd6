"""Names the function that does each stage's work, and the checks that the stage reports."""

from collections.abc import Callable, Mapping, Sequence

from subsched_dagster.lifecycle.stages import REVIEWS, Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.stages.calls.consulting import VERDICT
from subsched_dagster.stages.competition.stage import competition
from subsched_dagster.stages.context import Context, Result
from subsched_dagster.stages.gate.guards import GUARDS
from subsched_dagster.stages.implementation import implementation
from subsched_dagster.stages.plan import plan
from subsched_dagster.stages.plan_review import plan_review
from subsched_dagster.stages.pr_review import pr_review
from subsched_dagster.stages.pull_request import pull_request
from subsched_dagster.stages.train.merging import COMBINED_GATE
from subsched_dagster.stages.verification import EVIDENCE, GATE, check_names, verification
from subsched_dagster.text import code_span

Work = Callable[[Context], Result]

_WORK: Mapping[Stage, Work] = {
    Stage.PLAN: plan,
    Stage.PLAN_REVIEW: plan_review,
    Stage.IMPLEMENTATION: implementation,
    Stage.REVISION: implementation,  # the task's feedback is all that differs
    Stage.VERIFICATION: verification,
    Stage.PR_REVIEW: pr_review,
    Stage.PULL_REQUEST: pull_request,
}
BLOCKING_CHECKS = (GATE, VERDICT)
"""The checks whose failure ends the pass."""


def work_of(stage: Stage, task: Task) -> Work:
    return competition if task.competing else _WORK[stage]


def checks_of(stage: Stage, commands: Sequence[str]) -> Mapping[str, str]:
    """Return the description of each check that a stage reports, by its name. `commands` are the gate's."""
    if stage is Stage.VERIFICATION:
        each = {name: code_span(command) for name, command in zip(check_names(commands), commands, strict=True)}
        return {
            GATE: "`verification.commands` pass on a clean checkout of the rebased commit.",
            **each,
            EVIDENCE: "The verdict is neither `failed` nor `weakened`: the base's tests still run as they did.",
        }
    if stage is Stage.MERGE:
        return {COMBINED_GATE: "`verification.commands` pass on the base with all the changes of the task's train."}
    if stage in REVIEWS:
        return {VERDICT: "The reviewer approves."}
    return GUARDS if stage is Stage.PULL_REQUEST else {}
