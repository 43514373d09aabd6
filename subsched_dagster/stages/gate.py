"""Runs the gate on a clean checkout of one commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from subsched_dagster.errors import Killed, Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.stages.bench import Bench, Trial
from subsched_dagster.stages.context import Context
from subsched_dagster.text import one_line, tail
from subsched_dagster.workspace import files


def task_bench(context: Context, checkout: Path, user: Literal["agent", "gate", "base", "review"]) -> Bench:
    """Each user has a cache of its own, so an agent cannot prepare what its gate will install."""
    project = context.project
    cache = project.caches(context.task.key) / (f"{user}-{context.claim.slot}" if context.claim.slot else user)
    return Bench(
        project.sandbox, project.settings, checkout, cache, context.owner, context.journal, context.claim.should_stop
    )


def is_mender(context: Context) -> bool:
    with context.project.read() as ledger:
        pause = ledger.project(context.project.name).paused
    return pause is not None and pause.mender == context.task.key


def setup_outage(failed: Trial, base: Base) -> Outage:
    """Usually a registry that is down, or a host that is not allowed."""
    output = one_line(tail(failed.output, 300), 300)
    return Outage("setup", f"{failed} on {base.name} (`subsched resume --only KEY` lets a task mend it): {output}")


def run_gate(context: Context, commit: str, base: Base) -> list[Trial]:
    with clean_bench(context, commit, base) as bench:
        trials = bench.gate()
    return unless_killed(trials)


def unless_killed(trials: list[Trial]) -> list[Trial]:
    """A kill says nothing about the change, or about the base."""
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
