"""Runs the gate on a clean checkout of one commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from subsched_dagster.errors import Killed, Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.bench import Bench, Trial
from subsched_dagster.text import one_line, tail
from subsched_dagster.workspace import files
from subsched_dagster.workspace.clone import Workspace
from subsched_dagster.workspace.repository import task_ref
from subsched_dagster.workspace.tracked import TrackedFiles

SETUP = "setup"
"""`verification.setup`, as the service of an outage."""


@dataclass(frozen=True)
class GateRun:
    trials: list[Trial]
    rewritten: str | None
    """The commit as its commands have left it, if they passed and changed any of its files."""
    writers: str
    """The commands that touched those, in words."""


def task_bench(context: Context, checkout: Path, user: Literal["agent", "gate", "base", "review"]) -> Bench:
    """Return a bench on a checkout. Each user has its own cache, so an agent cannot prepare what its gate installs."""
    project = context.project
    cache = project.workspace(context.task.key).caches / (
        f"{user}-{context.claim.slot}" if context.claim.slot else user
    )
    return Bench(
        project.sandbox, project.settings, checkout, cache, context.owner, context.journal, context.claim.should_stop
    )


def is_fixing_base(context: Context) -> bool:
    """Say whether this is the one task that may run while the project is paused, because it fixes the base."""
    with context.project.store.read() as ledger:
        pause = ledger.project(context.project.name).paused
    return pause is not None and pause.except_for == context.task.key


def setup_outage(failed: Trial, base: Base) -> Outage:
    """Return the outage for a setup that fails on the base too: usually a registry that is down, or not allowed."""
    output = one_line(tail(failed.output, 300), 300)
    return Outage(SETUP, f"{failed} on {base.name} (`subsched resume --only KEY` lets a task mend it): {output}")


def set_up(context: Context, bench: Bench, commit: str, *, clean: bool = True) -> list[Trial]:
    """Run `verification.setup` in a checkout of `commit`, and undo what it does to the files that git tracks."""
    if not bench.settings.verification.setup:
        return bench.set_up()
    before = commit if clean else bench.stash()
    tracked = TrackedFiles(context.project.repository, commit, bench.checkout)
    trials = bench.set_up()
    if before and (touched := tracked.touched()):
        context.journal.say(f"Undoing what the setup did to {one_line(', '.join(touched))}, which git tracks")
        bench.restore(before)
    return trials


def run_gate(context: Context, commit: str, base: Base) -> GateRun:
    project, writers = context.project, []
    with clean_bench(context, commit, base) as bench:
        trials = set_up(context, bench, commit)
        tracked = TrackedFiles(project.repository, commit, bench.checkout)
        for line in project.settings.verification.commands:
            if trials and not trials[-1].ended.ok:
                break
            trials.append(bench.attempt(line))
            if tracked.touched():
                writers.append(f"`{line}`")
        left, names = commit, one_line(" or ".join(writers))
        if writers and trials[-1].ended.ok:
            checkout, ref = Workspace(bench.checkout, project.repository), task_ref(context.task.key, "rewritten")
            left = checkout.commit_rewrites(project.sandbox, context.owner, commit, f"Apply what {names} changed", ref)
    return GateRun(unless_killed(trials), None if left == commit else left, names)


def unless_killed(trials: list[Trial]) -> list[Trial]:
    """Return the trials, or raise `Killed` if one was. A kill says nothing about the change, or about the base."""
    if killed := [trial for trial in trials if trial.ended.killed]:
        raise Killed(f"{killed[0]}: it was killed, perhaps for lack of memory")
    return trials


@contextmanager
def clean_bench(context: Context, commit: str, base: Base) -> Iterator[Bench]:
    checkout = context.workspace.path.with_suffix(".base" if commit == base.commit else ".gate")
    files.remove(checkout)
    try:
        context.project.repository.clone(checkout, context.task.branch, commit, base.name, base.commit)
        yield task_bench(context, checkout, "base" if commit == base.commit else "gate")
    finally:
        files.remove(checkout)
