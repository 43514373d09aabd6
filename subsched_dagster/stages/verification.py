"""The verification stage: rebase on the fetched base, gate that very commit, and judge it by its tests."""

import re
from collections.abc import Sequence
from functools import partial

from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle import moves, working
from subsched_dagster.lifecycle.evidence import Evidence
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.stages.branches import branch
from subsched_dagster.stages.branches.branch import WorkConflict
from subsched_dagster.stages.branches.conflicts import on_conflict
from subsched_dagster.stages.branches.contents import fetch_for_base
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.context import Check, Context, Result, Verbatim
from subsched_dagster.stages.gate.bench import OUTPUT_TAIL, Trial
from subsched_dagster.stages.gate.checkouts import is_fixing_base, setup_outage, task_evidence, task_lab
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.stages.gate.lab import GateRun, Lab
from subsched_dagster.text import one_line, tail
from subsched_dagster.workspace.clone import Workspace
from subsched_dagster.workspace.diffs import patch_id, start_of_diff
from subsched_dagster.workspace.repository import task_ref
from subsched_dagster.workspace.sources import Missing

GATE, EVIDENCE = "gate", "evidence"
MAX_REWRITES = 2  # a formatter may give a linter something new to fix


def check_names(commands: Sequence[str]) -> list[str]:
    """Return the name of the asset check for each of the gate's commands."""
    slugs = (re.sub(r"[^A-Za-z0-9]+", "_", command).strip("_")[:40] for command in commands)
    return [f"{GATE}_{number}_{slug}" for number, slug in enumerate(slugs, 1)]


def verification(context: Context) -> Result:
    project, destination, commits = context.project, context.destination, context.task.commits
    work = commits.head
    assert work
    base = fetch_foundation(project, context.task)
    try:
        head = branch.rebase(context, work, base)
    except WorkConflict as conflict:
        return on_conflict(context, conflict)
    if not project.repository.changed_files(base.commit, head):
        delivered = destination.fast_forwards or context.task.followup.merged_aside
        return Result(partial(working.already_in_base, base=base.name, delivered=delivered))
    fetch_for_base(context, base)
    try:
        project.repository.contents.fetch(destination.source, base.commit, head)
    except Missing as error:
        failure = secret_blanker(project)(str(error))
        return Result(partial(working.gate_failed, failure=failure, output="", settings=project.settings))
    with task_lab(context, base) as lab:
        return _gate(context, lab, head, base, MAX_REWRITES)


def _gate(context: Context, lab: Lab, head: str, base: Base, rewrites_left: int) -> Result:
    gated = lab.gate(head := branch.seal(context, head, base))
    if mended := _as_rewritten(context, lab, head, gated):
        return _rewritten(context, lab, head, mended, base, _writers(gated), rewrites_left)
    evidence = task_evidence(context, lab, base, head, gated)
    if context.claim.must_stop():
        return Result(moves.stopped)
    context.claim.note(lambda task: task.but(evidence=evidence))
    checks = _checks(context, lab, head, gated, evidence)
    if gated.failure:
        return _failed(context, lab, base, gated.failure, checks)
    context.journal.say("\n".join(evidence.lines()))
    project = context.project
    patch = patch_id(project.repository.git, base.commit, head)
    step = partial(working.gate_passed, patch=patch, settings=project.settings)
    if working.objection(context.task, patch, project.settings):
        return Result(step, None, checks)
    stat = Verbatim(project.repository.diff_stat(base.commit, head))
    return Result(
        step, {**checks[0].facts, "base": base.commit, "diff stat": stat, "verdict": evidence.verdict}, checks
    )


def _writers(gated: GateRun) -> str:
    return one_line(" or ".join(f"`{line}`" for line in gated.writers))


def _as_rewritten(context: Context, lab: Lab, commit: str, gated: GateRun) -> str | None:
    """Return the commit as the gate's commands have left it, if they passed and changed any of its files."""
    if gated.failure or not gated.writers:
        return None
    checkout, ref = (
        Workspace(lab.bench(commit).checkout, context.project.repository),
        task_ref(context.task.key, "rewritten"),
    )
    message = f"Apply what {_writers(gated)} changed"
    left = checkout.commit_rewrites(context.sandbox, context.owner, commit, message, ref)
    return None if left == commit else left


def _rewritten(
    context: Context, lab: Lab, head: str, mended: str, base: Base, writers: str, rewrites_left: int
) -> Result:
    """Commit what the gate's commands have changed in the files, such as a formatter's work, and gate that."""
    project, repository = context.project, context.project.repository
    files, blank = repository.changed_files(head, mended), secret_blanker(project)
    deletes = bool(repository.diff(head, mended, "--name-only", "--no-renames", "--diff-filter=D"))
    what = f"{writers} {'deletes or ' if deletes else ''}rewrites {one_line(blank(', '.join(files)), 300)}"
    output = blank(start_of_diff(repository.git, head, mended))[:OUTPUT_TAIL]
    checks = [Check(GATE, False, {"commit": head, "gate output": Verbatim(f"{what}\n{output}")})]
    others = set(files) - set(repository.changed_files(base.commit, head))
    if others and not is_fixing_base(context):  # what it would mend in the base is no part of this task
        on_base = _as_rewritten(context, lab, base.commit, lab.gate(base.commit))
        if context.claim.must_stop():
            return Result(moves.stopped)
        if on_base and others.intersection(repository.changed_files(base.commit, on_base)):
            reason = f"paused, because {what} on {base.name} too; commit that, or make the command only check"
            return Result(working.base_broken, None, checks, pause=Pause(reason=reason, output=output))
    changed = tuple(map(blank, repository.changed_files(base.commit, mended)))
    if deletes or not (rewrites_left and changed):  # a deletion may be half of a rename
        failure = what if deletes else f"{what} {'every time' if changed else 'and so undoes the whole change'}"
        move = partial(working.gate_failed, failure=failure, output=output, settings=project.settings)
        return Result(move, None, checks, symptom=failure)
    context.journal.say(f"{what}; committing that, and gating again")
    repository.keep(task_ref(context.task.key, "head"), mended)
    context.claim.note(lambda task: task.at(head=mended).but(changed=changed).unapproved())
    return _gate(context, lab, mended, base, rewrites_left - 1)


def _checks(context: Context, lab: Lab, head: str, gated: GateRun, evidence: Evidence) -> list[Check]:
    """Return the gate's check, then one for each command that ran, and the verdict's."""
    transcript = "\n\n".join(f"$ {trial.command}\n{trial.output}\n({trial.ended})" for trial in gated.trials)
    failing = {"failure": evidence.reason} if gated.failure else {}
    checks = [Check(GATE, not gated.failure, {"commit": head, **failing, "gate output": Verbatim(transcript)})]
    steps, blank = context.project.settings.verification.gate_steps, secret_blanker(context.project)
    names = [name for name, step in zip(check_names(list(map(str, steps))), steps, strict=True) if step in lab.steps]
    for name, trial in zip(names, (trial for trial in gated.trials if not trial.is_setup), strict=False):
        checks.append(
            Check(name, trial.ok, {"commit": head, "result": blank(str(trial)), "output": Verbatim(trial.output)})
        )
    facts = {"verdict": evidence.verdict, "commit": head, "findings": Verbatim("\n".join(evidence.lines()))}
    return [*checks, Check(EVIDENCE, evidence.acceptable, facts)]


def _failed(context: Context, lab: Lab, base: Base, failed: Trial, checks: list[Check]) -> Result:
    on_base, blank = _same_failure_on_base(context, lab, base, failed), secret_blanker(context.project)
    if context.claim.must_stop():
        return Result(moves.stopped)
    if on_base is None:
        failure = blank(str(failed))
        # Last in the log, which is where a person looks.
        context.journal.say(f"The change is at fault. The end of its output:\n{tail(failed.output, 3000)}\n{failure}")
        move = partial(working.gate_failed, failure=failure, output=failed.output, settings=context.project.settings)
        return Result(move, None, checks, symptom=f"{failed}\n{failed.output}")
    if on_base.is_setup:
        raise setup_outage(on_base, base)
    reason = f"paused, because the gate fails on {base.name} too: {blank(str(on_base))}"
    return Result(working.base_broken, None, checks, pause=Pause(reason=reason, output=on_base.output))


def _same_failure_on_base(context: Context, lab: Lab, base: Base, failed: Trial) -> Trial | None:
    if is_fixing_base(context):
        return None
    context.journal.say(f"Running the gate on {base.name}, to see whether the change is at fault")
    control = lab.gate(base.commit).failure
    return control if control and (control.command, control.ended) == (failed.command, failed.ended) else None
