"""The verification stage: rebase on the fetched base, then gate that very commit."""

import re
from collections.abc import Sequence
from functools import partial

from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle import moves, working
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.stages.branches import branch
from subsched_dagster.stages.branches.branch import WorkConflict
from subsched_dagster.stages.branches.conflicts import on_conflict
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.context import Check, Context, Result, Verbatim
from subsched_dagster.stages.gate.bench import OUTPUT_TAIL, Trial
from subsched_dagster.stages.gate.checkouts import GateRun, is_fixing_base, run_gate, setup_outage
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.text import one_line
from subsched_dagster.workspace.diffs import patch_id, start_of_diff
from subsched_dagster.workspace.repository import task_ref

GATE = "gate"
MAX_REWRITES = 2  # a formatter may give a linter something new to fix


def check_names(commands: Sequence[str]) -> list[str]:
    """Return the name of the asset check for each of the gate's commands."""
    slugs = (re.sub(r"[^A-Za-z0-9]+", "_", command).strip("_")[:40] for command in commands)
    return [f"{GATE}_{number}_{slug}" for number, slug in enumerate(slugs, 1)]


def verification(context: Context) -> Result:
    project, destination, commits = context.project, context.destination, context.task.commits
    work = commits.head
    assert work
    if destination.fast_forwards and not context.claim.wait_for_turn():
        return Result(moves.stopped)
    base = fetch_foundation(project, context.task)
    try:
        head = branch.rebase(context, work, base)
    except WorkConflict as conflict:
        return on_conflict(context, conflict)
    if not project.repository.changed_files(base.commit, head):
        delivered = destination.fast_forwards or context.task.followup.merged_aside
        return Result(partial(working.already_in_base, base=base.name, delivered=delivered))
    if what := project.repository.unsupported(head):
        return Result(lambda task: working.gate_failed(task, f"the change adds {what}", "", project.settings))
    return _gate(context, head, base, MAX_REWRITES)


def _gate(context: Context, head: str, base: Base, rewrites_left: int) -> Result:
    run = run_gate(context, head, base)
    if run.rewritten:
        return _rewritten(context, head, base, run, rewrites_left)
    return _verdict(context, head, base, run.trials)


def _rewritten(context: Context, head: str, base: Base, run: GateRun, rewrites_left: int) -> Result:
    """Commit what the gate's commands have changed in the files, such as a formatter's work, and gate that."""
    assert run.rewritten
    project, repository, mended = context.project, context.project.repository, run.rewritten
    files = repository.changed_files(head, mended)
    deletes = bool(repository.diff(head, mended, "--name-only", "--no-renames", "--diff-filter=D"))
    what = f"{run.writers} {'deletes or ' if deletes else ''}rewrites {one_line(', '.join(files), 300)}"
    output = start_of_diff(repository.git, head, mended)[:OUTPUT_TAIL]
    checks = [Check(GATE, False, {"commit": head, "gate output": Verbatim(f"{what}\n{output}")})]
    others = set(files) - set(repository.changed_files(base.commit, head))
    if others and not is_fixing_base(context):  # what it would mend in the base is no part of this task
        on_base = run_gate(context, base.commit, base).rewritten
        if context.claim.must_stop():
            return Result(moves.stopped)
        if on_base and others.intersection(repository.changed_files(base.commit, on_base)):
            reason = f"paused, because {what} on {base.name} too; commit that, or make the command only check"
            return Result(working.base_broken, None, checks, pause=Pause(reason=reason, output=output))
    changed = tuple(map(secret_blanker(context.project), repository.changed_files(base.commit, mended)))
    if deletes or not (rewrites_left and changed):  # a deletion may be half of a rename
        failure = what if deletes else f"{what} {'every time' if changed else 'and so undoes the whole change'}"
        move = partial(working.gate_failed, failure=failure, output=output, settings=project.settings)
        return Result(move, None, checks, symptom=failure)
    context.journal.say(f"{what}; committing that, and gating again")
    repository.keep(task_ref(context.task.key, "head"), mended)
    context.claim.note(lambda task: task.at(head=mended).but(changed=changed).unapproved())
    return _gate(context, mended, base, rewrites_left - 1)


def _verdict(context: Context, head: str, base: Base, trials: Sequence[Trial]) -> Result:
    project, last = context.project, trials[-1]
    transcript = "\n\n".join(f"$ {trial.command}\n{trial.output}\n({trial.ended})" for trial in trials)
    facts = {"commit": head, "gate output": Verbatim(transcript)}
    checks = [Check(GATE, last.ended.ok, facts)]
    names = check_names(project.settings.verification.commands)
    for name, trial in zip(names, (trial for trial in trials if not trial.is_setup), strict=False):
        checks.append(
            Check(name, trial.ended.ok, {"commit": head, "result": str(trial), "output": Verbatim(trial.output)})
        )
    if last.ended.ok:
        facts |= {"base": base.commit, "diff stat": Verbatim(project.repository.diff_stat(base.commit, head))}
        patch = patch_id(project.repository.git, base.commit, head)
        return Result(partial(working.gate_passed, patch=patch, settings=project.settings), facts, checks)
    on_base = None if context.claim.must_stop() else _same_failure_on_base(context, base, last)
    if context.claim.must_stop():
        return Result(moves.stopped)
    if on_base is None:
        move = partial(working.gate_failed, failure=str(last), output=last.output, settings=project.settings)
        return Result(move, None, checks, symptom=f"{last}\n{last.output}")
    if on_base.is_setup:
        raise setup_outage(on_base, base)
    reason = f"paused, because the gate fails on {base.name} too: {on_base}"
    pause = Pause(reason=reason, output=on_base.output)
    return Result(working.base_broken, None, checks, pause=pause)


def _same_failure_on_base(context: Context, base: Base, failed: Trial) -> Trial | None:
    if is_fixing_base(context):
        return None
    context.journal.say(f"Running the gate on {base.name}, to see whether the change is at fault")
    control = run_gate(context, base.commit, base).trials[-1]
    return control if (control.command, control.ended) == (failed.command, failed.ended) else None
