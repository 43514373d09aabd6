"""How each result moves a task. Every function returns the new task and the words for its event."""

from collections.abc import Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.itinerary import delivers, is_on
from subsched_dagster.lifecycle.moves import Move, complete, escalate
from subsched_dagster.lifecycle.outcome import Outcome
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Commits, Task
from subsched_dagster.text import one_line

MAX_EMPTY_RESULTS = 2
NOTHING_CHANGED = "Your last attempt reported success but changed no file. Make the change, or say why you cannot."


def implemented(task: Task, outcome: Outcome, head: str | None) -> Move:
    """`head` is the new work, or none if it leaves the base as it was."""
    task = task.but(last_summary=outcome.summary)
    if head:
        summary = "\n\n".join(dict.fromkeys(filter(None, [*task.summary.split("\n\n"), outcome.summary])))
        task = task if head == task.commits.verified else task.unapproved()
        task = task.at(head=head, verified=None, squash=False).counting(agent_failures={}, retries=0)
        task = task.but(stage=Stage.VERIFICATION, feedback="", summary=summary)
        return Move(task, "implemented", f"implemented: {one_line(outcome.summary)}".removesuffix(": "))
    if task.spec.command is not None or task.added:
        return complete(
            task,
            f"complete: it added {len(task.added)} tasks" if task.added else "complete: the command changed nothing",
        )
    task = task.counting(empty_results=task.counters.empty_results + 1).but(feedback=NOTHING_CHANGED)
    if task.counters.empty_results >= MAX_EMPTY_RESULTS:
        return escalate(task, HoldCode.NO_CHANGE, f"the agent changed nothing, twice: {one_line(outcome.summary)}")
    return Move(task, "no_change", "the agent changed nothing; asking once more")


def gate_passed(task: Task, patch: str, settings: Settings) -> Move:
    task = task.at(verified=task.commits.head, patch=patch, conflicted=()).counting(verification_failures=0)
    if is_on(Stage.PR_REVIEW, task, settings):
        return Move(task.but(stage=Stage.PR_REVIEW), "gate_passed", "passed the gate")
    return ready_to_deliver(task, settings, "gate_passed", "passed the gate")


def ready_to_deliver(task: Task, settings: Settings, event: str, message: str) -> Move:
    if not delivers(task, settings):
        return complete(task, f"{message}; not pushed, see `subsched checkout {task.key}`")
    return Move(task.but(stage=Stage.PULL_REQUEST), event, message)


def gate_failed(task: Task, failure: str, output: str, settings: Settings) -> Move:
    failures = task.counters.verification_failures + 1
    feedback = f"The gate failed on a clean checkout of your work: {failure}. The end of its output:\n\n{output}"
    task = task.counting(verification_failures=failures).but(stage=Stage.IMPLEMENTATION, feedback=feedback)
    if task.spec.command is not None or failures >= settings.execution.max_verification_failures:
        return escalate(task, HoldCode.GATE_FAILED, f"the gate failed: {failure}")
    return Move(task, "gate_failed", f"the gate failed, back to the agent: {failure}")


def conflicted(task: Task, files: Sequence[str]) -> Move:
    return escalate(task, HoldCode.CONFLICT, f"its change conflicts in {one_line(', '.join(files), 500)}")


def regate(task: Task, why: str) -> Move:
    task = task.counting(regates=task.counters.regates + 1).but(stage=Stage.VERIFICATION)
    return Move(task, "regate", f"{why}; rebasing and gating again")


def redo(task: Task) -> Task:
    """Start over on the base, or on the task's branch if a person has pushed to it."""
    pushed = task.commits.pushed if task.commits.theirs is None else None
    return task.but(stage=Stage.IMPLEMENTATION, commits=Commits(pushed=pushed), summary="", contest=None)
