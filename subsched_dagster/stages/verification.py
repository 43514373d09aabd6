"""The verification stage: rebase on the fetched base, then gate that very commit."""

import re
from collections.abc import Sequence
from functools import partial

from subsched_dagster.core import workflow
from subsched_dagster.core.project_state import Pause
from subsched_dagster.core.task import HoldCode
from subsched_dagster.core.workflow import Move
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.bench import Trial
from subsched_dagster.stages.conflicts import on_conflict
from subsched_dagster.stages.context import Check, Context, Result, Verbatim
from subsched_dagster.stages.foundation import fetch_foundation
from subsched_dagster.stages.gate import is_mender, run_gate, setup_outage
from subsched_dagster.stages.workplace import WorkConflict, build_on, rebased

GATE = "gate"


def check_names(commands: Sequence[str]) -> list[str]:
    """Each command is a check of its own."""
    slugs = (re.sub(r"[^A-Za-z0-9]+", "_", command).strip("_")[:40] for command in commands)
    return [f"{GATE}_{number}_{slug}" for number, slug in enumerate(slugs, 1)]


def verification(context: Context) -> Result:
    project, forge, commits = context.project, context.forge, context.task.commits
    work = commits.head
    assert work
    if forge.fast_forwards and not context.claim.wait_for_turn():
        return Result(workflow.stopped)
    base = fetch_foundation(project, context.task)
    try:
        head = rebased(context, work, base)
    except WorkConflict as conflict:
        return on_conflict(context, conflict, base, work)
    if not project.repository.changed_files(base.commit, head):
        if forge.fast_forwards or context.task.followup.merged_aside:
            return Result(lambda task: workflow.complete(task, f"complete: {base.name} has this change already"))
        reason = f"{base.name} has this change already; close the issue, or say what is left"
        return Result(lambda task: workflow.escalate(workflow.redo(task), HoldCode.NO_CHANGE, reason))
    build_on(context, head, base)
    if what := project.repository.unsupported(head):
        return Result(lambda task: workflow.gate_failed(task, f"the change adds {what}", "", project.settings))
    return _gate(context, head, base)


def _gate(context: Context, head: str, base: Base) -> Result:
    project, trials = context.project, run_gate(context, head, base)
    last = trials[-1]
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
        return Result(
            partial(
                workflow.gate_passed, patch=project.repository.patch_id(base.commit, head), settings=project.settings
            ),
            facts,
            checks,
        )
    on_base = None if context.claim.must_stop() else _same_failure_on_base(context, base, last)
    if context.claim.must_stop():
        return Result(workflow.stopped)
    if on_base is None:
        move = partial(workflow.gate_failed, failure=str(last), output=last.output, settings=project.settings)
        return Result(move, None, checks, symptom=f"{last}\n{last.output}")
    if on_base.is_setup:
        raise setup_outage(on_base, base)
    reason = f"paused, because the gate fails on {base.name} too: {on_base}"
    pause = Pause(reason=reason, output=on_base.output)
    return Result(lambda task: Move(task, "base_broken", "waits for a base that passes"), None, checks, pause=pause)


def _same_failure_on_base(context: Context, base: Base, failed: Trial) -> Trial | None:
    if is_mender(context):
        return None
    context.journal.say(f"Running the gate on {base.name}, to see whether the change is at fault")
    control = run_gate(context, base.commit, base)[-1]
    return control if (control.command, control.ended) == (failed.command, failed.ended) else None
