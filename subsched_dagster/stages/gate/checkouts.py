"""Gives a task its benches and its lab."""

from pathlib import Path
from typing import Literal

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.evidence import Evidence
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.bench import Bench, Trial
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.stages.gate.lab import BaseSetupFailed, GateRun, Lab, User
from subsched_dagster.text import one_line, tail

SETUP = "setup"
"""`verification.setup`, as the service of an outage."""


def task_bench(context: Context, checkout: Path, user: User | Literal["agent", "review"]) -> Bench:
    """Return a bench on a checkout. Each user has its own cache, so an agent cannot prepare what its gate installs."""
    project = context.project
    cache = project.workspace(context.task.key).caches / (
        f"{user}-{context.claim.slot}" if context.claim.slot else user
    )
    return Bench(
        context.sandbox, project.settings, checkout, cache, context.owner, context.journal, context.claim.should_stop
    )


def task_lab(context: Context, base: Base) -> Lab:
    def bench_of(user: User) -> Bench:
        return task_bench(context, context.workspace.path.with_suffix(f".{user}"), user)

    project = context.project
    return Lab(project.repository, project.settings, bench_of, base, context.task.branch, project.folder / "results")


def task_evidence(context: Context, lab: Lab, base: Base, commit: str, gated: GateRun) -> Evidence:
    """Return the verdict on a task's commit, in the form that is stored. It is void if the task was told to stop."""
    try:
        evidence = lab.evidence(commit, gated, needs_base=not is_fixing_base(context))
    except BaseSetupFailed as error:
        if not context.claim.must_stop():
            raise setup_outage(error.trial, base) from None
        evidence = lab.evidence(commit, gated, needs_base=False)
    return evidence.for_storing(secret_blanker(context.project))


def is_fixing_base(context: Context) -> bool:
    """Say whether this is the one task that may run while the project is paused, because it fixes the base."""
    with context.project.store.read() as ledger:
        pause = ledger.project(context.project.name).paused
    return pause is not None and pause.except_for == context.task.key


def setup_outage(failed: Trial, base: Base) -> Outage:
    """Return the outage for a setup that fails on the base too: usually a registry that is down, or not allowed."""
    output = one_line(tail(failed.output, 300), 300)
    return Outage(SETUP, f"{failed} on {base.name} (`subsched resume --only KEY` lets a task mend it): {output}")
