"""One attempt at a task: prepare a workspace, call the agent or the command, and take over what it has made.

The implementation stage makes one in the task's own workspace, and a competition one in each of its slots.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Verdict
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.calls.call import call
from subsched_dagster.stages.calls.expansion import added_tasks
from subsched_dagster.stages.calls.pictures import fetch_pictures
from subsched_dagster.stages.calls.readiness import ready_agent
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.checkouts import is_fixing_base, setup_outage, task_bench
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.text import one_line
from subsched_dagster.workspace import notes
from subsched_dagster.workspace.clone import Snapshot


@dataclass(frozen=True)
class Start:
    """How a workspace stands before the call."""

    base: Base
    seed: str
    """The commit that it was cloned at."""
    fresh: bool = False
    """It has just been cloned."""
    earlier: tuple[str | None, ...] = ()
    """Its earlier commits. A call that leaves the files of one of these has made no progress."""


class Workplace(Protocol):
    """Where an attempt is made."""

    def has_clone(self) -> bool: ...

    def resume(self) -> Start:
        """Describe the clone as it is, after a call that had finished when its pass broke off."""

    def prepare(self) -> Start:
        """Make the clone ready for a call."""

    def snapshot(self, base: Base, outcome: Outcome | None = None) -> Snapshot:
        """Commit what is in the clone, and copy it into the project's repository."""


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    overruled: bool
    """The call said that it had succeeded, but its work cannot be accepted. The outcome says why."""
    head: str
    changed: tuple[str, ...]
    diff_stat: str
    progressed: bool
    added: dict[str, Spec]
    """The tasks that it asks to queue."""


def attempt(context: Context, place: Workplace) -> Attempt | Cooldown:
    """Make one attempt, unless the leased agent turns out to be unable to work."""
    path = context.workspace.path
    if place.has_clone() and (done := finished_call.recall(context)):
        return _take_over(context, place, place.resume(), done.outcome, None)
    if isinstance(agent := ready_agent(context), Cooldown):
        return agent

    start = place.prepare()
    notes.write_task(path, context.task)
    handoff, bench = notes.read_handoff(path, context.task.key), task_bench(context, path, "agent")
    trials = bench.set_up_cleanly(context.project.repository, start.seed, clean=start.fresh)
    failed = [trial for trial in trials if not trial.ended.ok]
    # Once the agent has changed something, a failing setup may be its own to mend.
    if failed and _is_untouched(context, place, start.base):
        raise setup_outage(failed[0], start.base)
    prompt = _prompt(context, start.base, handoff) if context.claim.agent else ""
    return _take_over(context, place, start, call(context, agent, prompt, path, bench.cache, start.base), handoff)


def _prompt(context: Context, base: Base, handoff: str | None) -> str:
    project, task, template = context.project, context.task, ""
    if task.is_issue:
        from subsched_dagster.forges.template import template_in  # a manifest's pass has no use for its parser

        template = template_in(project.repository, base.commit)
    pictures = fetch_pictures(context, context.workspace.path)
    return render_prompt(task, project.settings, base.name, handoff, pictures=pictures, template=template)


def _is_untouched(context: Context, place: Workplace, base: Base) -> bool:
    return not (is_fixing_base(context) or context.claim.must_stop()) and place.snapshot(base).tip == base.commit


def _take_over(context: Context, place: Workplace, start: Start, reported: Outcome, handoff: str | None) -> Attempt:
    repository, taken = context.project.repository, place.snapshot(start.base, reported)
    outcome, head = _unless_left_aside(reported, taken), taken.tip
    blanked = secret_blanker(context.project)
    diff_stat = blanked(repository.diff_stat(start.base.commit, head))
    progressed = repository.tree(head) not in {repository.tree(commit) for commit in set(start.earlier) if commit}
    _leave_notes(context, outcome, head, diff_stat, handoff, progressed=progressed)
    changed, added = tuple(map(blanked, repository.changed_files(start.base.commit, head))), {}
    if outcome.verdict is Verdict.SUCCESS and not context.task.is_issue:
        try:
            added = added_tasks(context, start.base)
        except InvalidInput as error:
            outcome = outcome.but(verdict=Verdict.FAILURE, summary=str(error))
    return Attempt(outcome, outcome is not reported, head, changed, diff_stat, progressed, added)


def _unless_left_aside(outcome: Outcome, taken: Snapshot) -> Outcome:
    """Turn a success into a failure if some of its work is not on the branch that is delivered."""
    if outcome.verdict is not Verdict.SUCCESS or not taken.aside:
        return outcome
    summary = (
        f"it left work in {one_line(', '.join(taken.aside), 200)}, which would not be delivered. Merge that work, or "
        "discard it with `git branch -D`, `git stash drop`, `git worktree remove` or "
        "`git reflog expire --expire=now --all`"
    )
    return outcome.but(verdict=Verdict.FAILURE, summary=summary)


def _leave_notes(
    context: Context, outcome: Outcome, head: str, diff_stat: str, earlier_handoff: str | None, *, progressed: bool
) -> None:
    """Write the checkpoint for the next agent, and a handoff too if this one has left none that is of use."""
    task, path = context.task, context.workspace.path
    checkpoint = notes.Checkpoint(
        task=task.key,
        agent=context.claim.agent or "shell",
        outcome=outcome.verdict,
        summary=outcome.summary,
        commit=head,
        diff_stat=diff_stat,
        at=datetime.now(UTC),
    )
    notes.write_checkpoint(path, checkpoint)
    if context.claim.agent and context.project.settings.handoff.continuous:
        handoff = notes.read_handoff(path, task.key)
        if (progressed and handoff == earlier_handoff) or not notes.is_usable(handoff):
            notes.write_handoff(path, task, checkpoint, handoff)
