"""How an agent's work, the rebase and the gate move a task."""

from collections.abc import Iterable, Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.itinerary import stages_after
from subsched_dagster.lifecycle.moves import Move, complete, escalate
from subsched_dagster.lifecycle.outcome import Outcome
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Commits, Task
from subsched_dagster.text import count, one_line

MAX_EMPTY_RESULTS = 2
MAX_REBASES = 20
"""An approval outlasts this many."""
NOTHING_CHANGED = "Your last attempt reported success but changed no file. Make the change, or say why you cannot."
RESTORE_TESTS = (
    "Put those tests, and what runs them, back as they were, and make the code pass them. If the task really calls for"
    " this, keep it, and say why in your summary: a person will decide."
)
ADD_A_TEST = (
    "Add a test that fails without your change and passes with it. If the change has no behaviour to test, as in a"
    " refactoring, keep it as it is, and say so in your summary."
)


def advance(task: Task, done: Stage, settings: Settings, event: str, message: str) -> Move:
    """Go on to the next stage that is on. With none left, the task is complete, and its work stays unpushed."""
    if later := stages_after(done, task, settings):
        return Move(task.but(stage=later[0]), event, message)
    return complete(task, f"{message}; not pushed, see `subsched checkout {task.key}`")


def implemented(task: Task, outcome: Outcome, head: str | None, settings: Settings) -> Move:
    """Accept a call that has succeeded. `head` is its work, or none if it has left the base as it was."""
    task = task.but(last_summary=outcome.reply or outcome.summary, title=outcome.title or task.title)
    if head:
        # An agent that has changed nothing, and has only one text to give, answers a question with it.
        only_answers = head == task.commits.head and not outcome.reply
        summary = (task.summary if only_answers else outcome.summary) or task.summary or outcome.summary
        task = task if head == task.commits.verified else task.unapproved()
        task = task.at(head=head, verified=None, squash=False).counting(agent_failures={}, retries=0).but(evidence=None)
        message = f"implemented: {one_line(outcome.summary)}".removesuffix(": ")
        return advance(task.but(feedback="", summary=summary), Stage.IMPLEMENTATION, settings, "implemented", message)
    if task.added:
        return complete(task, f"complete: it added {count(len(task.added), 'task')}")
    if task.spec.command is not None:
        return complete(task, "complete: the command changed nothing")
    task = task.counting(empty_results=task.counters.empty_results + 1).but(feedback=NOTHING_CHANGED)
    if task.counters.empty_results >= MAX_EMPTY_RESULTS:
        return escalate(task, HoldCode.NO_CHANGE, f"the agent changed nothing, twice: {one_line(outcome.summary)}")
    return Move(task, "no_change", "the agent changed nothing; asking once more")


def objection(task: Task, patch: str, settings: Settings) -> str | None:
    """Return what the agent must be asked to do, if the verdict on work that has passed the gate sends it back."""
    evidence = task.evidence
    if not evidence or task.spec.command is not None or evidence.verdict in task.counters.sent_back:
        return None
    if patch in (task.commits.patch, task.approvals.waived) and task.commits.verified:  # only the base has moved
        return None
    if evidence.verdict == "weakened":
        return RESTORE_TESTS
    lacks_proof = evidence.verdict == "unproven" and evidence.changes_code and settings.verification.require_proof
    return ADD_A_TEST if lacks_proof else None


def gate_passed(task: Task, patch: str, settings: Settings) -> Move:
    """Accept work that has passed the gate, unless `task.evidence` sends it back."""
    evidence, task = task.evidence, task.counting(verification_failures=0).at(conflicted=())
    if evidence and (request := objection(task, patch, settings)):
        feedback = "\n".join(["Your work passes the gate, but its verdict is", *evidence.lines(30), "", request])
        task = task.counting(sent_back=(*task.counters.sent_back, evidence.verdict)).at(verified=None)
        message = f"{evidence.verdict}, back to the agent: {evidence.reason}"
        return Move(task.but(stage=Stage.IMPLEMENTATION, feedback=feedback), "sent_back", message)
    if not task.weakened:  # a later revision that weakens them is asked about again
        task = task.counting(sent_back=tuple(each for each in task.counters.sent_back if each != "weakened"))
    message = "passed the gate" + (f", {evidence.verdict}" if evidence and evidence.verdict != "unknown" else "")
    assert task.commits.head
    earlier = task.approvals.heads[-MAX_REBASES:] if patch == task.commits.patch else ()
    task = task.approving(heads=tuple(dict.fromkeys([*earlier, task.commits.head])))
    return advance(
        task.at(verified=task.commits.head, patch=patch), Stage.VERIFICATION, settings, "gate_passed", message
    )


def gate_failed(task: Task, failure: str, output: str, settings: Settings) -> Move:
    failures = task.counters.verification_failures + 1
    feedback = f"The gate failed on a clean checkout of your work: {failure}. The end of its output:\n\n{output}"
    task = task.counting(verification_failures=failures).but(stage=Stage.IMPLEMENTATION, feedback=feedback)
    evidence = task.evidence if task.evidence and task.evidence.verdict == "failed" else None  # or it is of older work
    task = task.but(failed_gates=task.failed_gates + 1, evidence=evidence)
    if task.spec.command is not None or failures >= settings.execution.max_verification_failures:
        return escalate(task, HoldCode.GATE_FAILED, f"the gate failed: {failure}", detail=output)
    return Move(task, "gate_failed", f"the gate failed, back to the agent: {failure}")


def base_broken(task: Task) -> Move:
    """Leave the task where it is, because the gate fails without its change too."""
    return Move(task, "base_broken", "waits for a base that passes")


def unpushable(task: Task) -> Move:
    return Move(task, "unpushable", "waits until work can be published")


def regate(task: Task, why: str) -> Move:
    """Go back to the gate, because the base or the commit's seal has changed since it ran."""
    task = task.counting(regates=task.counters.regates + 1).but(stage=Stage.VERIFICATION)
    return Move(task, "regate", f"{why}; rebasing and gating again")


def already_in_base(task: Task, base: str, *, delivered: bool) -> Move:
    """End a task whose rebased work changes nothing. Unless that has `delivered` it, a person decides."""
    if delivered:
        return complete(task, f"complete: {base} has this change already")
    reason = f"{base} has this change already; close the issue, or say what is left"
    return escalate(restarted(task), HoldCode.NO_CHANGE, reason)


def blockers_lost(task: Task, keys: Iterable[str], reason: str) -> Move:
    """Ask about delivered blockers whose work has left the base. Once answered, those are not asked about again."""
    return escalate(task.but(lost_blockers=(*task.lost_blockers, *keys)), HoldCode.UNUSABLE, reason)


def conflict_to_agent(task: Task, marked: str, base: str, files: Sequence[str]) -> Move:
    """Ask an agent to resolve a conflict. `marked` is the work on the new base, with the conflict's markers."""
    names = one_line(", ".join(files), 2000)
    feedback = f"Your work conflicts with the new base in {names}. Resolve the markers, keeping what both meant."
    task = task.at(head=marked, base=base, squash=True, conflicted=tuple(files)).but(stage=Stage.REVISION)
    return Move(task.told(feedback), "conflict", f"conflicts in {names}; an agent tries first")


def conflicted(task: Task, files: Sequence[str]) -> Move:
    return escalate(task, HoldCode.CONFLICT, f"its change conflicts in {one_line(', '.join(files), 500)}")


def restarted(task: Task) -> Task:
    """Drop the work, to start over on the base, or on the task's branch if a person has pushed to it."""
    pushed = task.commits.pushed if task.commits.theirs is None else None
    task = task.but(stage=Stage.IMPLEMENTATION, commits=Commits(pushed=pushed), summary="", contest=None, evidence=None)
    credits = {part: names for part, names in task.credits.items() if part == "Planned"}
    return task.but(title="", credits=credits).unapproved()
