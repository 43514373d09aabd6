"""Runs the gate on clean checkouts, for a task or for `subsched verify`, and reads what its tests did."""

import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

from subsched_dagster.config.settings import Settings
from subsched_dagster.config.verification import Step
from subsched_dagster.errors import Killed
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.judging import judge
from subsched_dagster.evidence.kept import KeptRuns
from subsched_dagster.evidence.reports import Paths
from subsched_dagster.evidence.runs import Run, Test, numbered
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.evidence import Evidence, Finding
from subsched_dagster.sandbox.base import Ending
from subsched_dagster.stages.gate.bench import OUTPUT_TAIL, Bench, Trial
from subsched_dagster.stages.gate.collecting import (
    FOLDER,
    PYTEST_REPORT,
    WrittenFiles,
    collecting,
    has_own_pytest_report,
)
from subsched_dagster.workspace import files
from subsched_dagster.workspace.repository import Repository
from subsched_dagster.workspace.selection import steps_for
from subsched_dagster.workspace.tracked import TrackedFiles
from subsched_dagster.workspace.tree import Tree

User = Literal["gate", "base", "trial"]
"""Whose code a checkout has. Each has its own cache, so that a change cannot prepare what its base installs."""
MAX_GATES = 3
MAX_FLAKES = 10
"""When more tests than this fail at once, they are not run again."""
HANG_FACTOR, HANG_SECONDS = 3, 60
"""A run of some of the tests hangs if it takes this many times as long as all of them did, and this much more."""
_EVERY_TEST = "--continue-on-collection-errors --maxfail=0"


class BaseSetupFailed(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


@dataclass(frozen=True)
class GateRun:
    trials: list[Trial]
    flaky: set[Test] = field(default_factory=set)
    writers: tuple[str, ...] = ()
    """The commands that touched files which git tracks."""
    written: dict[str, bytes] = field(default_factory=dict)
    """Those of the files that it was `also` asked for that its commands wrote."""

    @property
    def failure(self) -> Trial | None:
        return next((trial for trial in self.trials if not trial.ok), None)

    @property
    def run(self) -> Run:
        commands = [trial for trial in self.trials if not trial.is_setup]
        return Run(
            numbered(case for trial in commands for case in trial.cases),
            frozenset(index for index, trial in enumerate(commands) if trial.cases),
            problem=next((trial.problem for trial in commands if trial.problem), ""),
            seconds=max((trial.seconds for trial in commands), default=0),
        )


@dataclass
class _Checkout:
    bench: Bench
    tree: Tree
    setup: list[Trial]
    used: bool = False


class Lab:
    """Has up to one checkout for each user. Leaving its `with` block removes them."""

    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        bench_of: Callable[[User], Bench],
        base: Base,
        branch: str,
        kept: Path,
    ) -> None:
        self._repository, self._settings, self._bench_of = repository, settings, bench_of
        self._base, self._branch, self._results = base, branch, kept
        self.steps = settings.verification.gate_steps
        """The commands that the change needs. Its base runs the same ones."""
        self._open: dict[User, _Checkout] = {}
        self._whole_runs: list[Run] = []
        self._head: str | None = None
        self._needs_base = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        for user in ("gate", "base", "trial"):
            files.remove(self._bench_of(user).checkout)

    @property
    def _kept(self) -> KeptRuns:
        return KeptRuns(self._results, self._settings, self.steps)

    def bench(self, commit: str) -> Bench:
        """Return the bench on which the commit was last gated."""
        return self._open[self._user(commit)].bench

    def failed_setup(self, commit: str) -> Trial | None:
        """Set up a clean checkout, and return the command that failed, if one did."""
        self._take_up(commit)
        return GateRun(self._checkout(commit, fresh=True).setup).failure

    def gate(
        self, commit: str, *, past_failures: bool = False, kept: int = OUTPUT_TAIL, also: Sequence[str] = ()
    ) -> GateRun:
        """Run the gate on a clean checkout. If only a few tests fail, run it again, to see whether they are flaky."""
        self._take_up(commit)
        flaky = set[Test]()
        for _ in range(MAX_GATES):
            gated = self._gate_once(commit, past_failures, kept, also)
            failing = gated.run.having("failed")
            if not 0 < len(failing) <= MAX_FLAKES or failing & flaky or any(test.is_file for test in failing):
                break
            flaky |= failing
            self.bench(commit).journal.say("Running the gate again, to see whether those tests are flaky")
        if not gated.failure and not gated.writers and gated.run.results:
            self._kept.put(self._repository.tree(commit), gated.run)
        return replace(gated, flaky=flaky & gated.run.having("passed"))

    def evidence(self, commit: str, gated: GateRun, *, needs_base: bool) -> Evidence:
        """Return the verdict on a commit, given its gate's run.

        If the base cannot be set up, `needs_base` raises `BaseSetupFailed`. Without it, the base has no tests.
        """
        base, run, self._needs_base = self._base.commit, gated.run, needs_base
        if not (failure := gated.failure):
            self._whole_runs.append(run)
            return judge(self._repository.git, self, base, commit, run, list(map(str, self.steps)), gated.flaky)
        findings = about("failing", run.having("failed"), ending=failure.ending)
        findings = findings or [Finding(kind="failing", message=failure.ending)]
        before = self._kept.get(self._repository.tree(base)) or Run()
        return Evidence.of([*findings, *about("flaky", gated.flaky)], before.counts(base), run.counts(commit))

    def base_run(self) -> Run:
        tree = self._repository.tree(self._base.commit)
        if not (run := self._kept.get(tree)):
            trials = [] if self._set_up_base() else _unless_killed(self._attempt_all(self._open["base"], self.steps))
            run = GateRun(trials).run
            if trials and all(trial.ended.ending is Ending.EXITED for trial in trials):
                self._kept.put(tree, run)
        self._whole_runs.append(run)
        return run

    def rerun(
        self, commit: str, without: Collection[str] = (), *, every_command: bool = False, fresh: bool = False
    ) -> Run:
        checkout, steps = self._checkout(commit, fresh=fresh), self.steps
        if not all(trial.ok for trial in checkout.setup):
            self._set_up_base()  # a registry that is down must not look like tests that fail
            return Run(failed=frozenset(range(len(steps))))
        if checkout.used or without:
            checkout.bench.restore(commit, without)
        checkout.bench.journal.say(f"Running {'some' if without else 'all'} tests of {self._name(commit)}")
        reporting = set().union(*(run.reporting for run in self._whole_runs))
        patience = HANG_FACTOR * max(run.seconds for run in self._whole_runs) + HANG_SECONDS
        steps = steps if every_command else steps[: max(reporting) + 1]  # an earlier one may build what is tested
        trials = self._attempt_all(checkout, steps, patience)
        hung = any(trials[index].ended.ending is Ending.TIMED_OUT for index in reporting)
        failed = frozenset(index for index, trial in enumerate(trials) if not trial.ok)
        return replace(GateRun(trials).run, failed=failed, hung=hung)

    def _take_up(self, commit: str) -> None:
        if commit not in (self._base.commit, self._head):
            self._head = commit
            self.steps = steps_for(self._settings.verification, self._repository, self._base.commit, commit)
            for step in (step for step in self._settings.verification.gate_steps if step not in self.steps):
                self._bench_of("gate").journal.say(f"Leaving out `{step}`, as the change touches none of its paths")

    def _set_up_base(self) -> Trial | None:
        """Set the base up, twice if need be, and return the command that failed where that is no error."""
        failed = self.failed_setup(self._base.commit) and self.failed_setup(self._base.commit)
        if failed and self._needs_base:
            raise BaseSetupFailed(failed)
        return failed

    def _gate_once(self, commit: str, past_failures: bool, kept: int, also: Sequence[str]) -> GateRun:
        checkout = self._checkout(commit, fresh=True)
        trials, writers = list(checkout.setup), []
        tracked = TrackedFiles(self._repository, commit, checkout.bench.checkout)
        watched = WrittenFiles(checkout.bench.checkout, also) if also else None
        if all(trial.ok for trial in trials):
            with checkout.bench.serving() as bench:
                for step in self.steps:
                    trials.append(self._attempt(checkout, bench, step, kept=kept))
                    if tracked.touched():
                        writers.append(str(step))
                    if not (trials[-1].ok or past_failures):
                        break
        return GateRun(_unless_killed(trials), writers=tuple(writers), written=watched.read() if watched else {})

    def _attempt_all(self, checkout: _Checkout, steps: Sequence[Step], timeout: float | None = None) -> list[Trial]:
        with checkout.bench.serving() as bench:
            return [self._attempt(checkout, bench, step, _EVERY_TEST, timeout=timeout) for step in steps]

    def _attempt(
        self,
        checkout: _Checkout,
        bench: Bench,
        step: Step,
        options: str = "",
        kept: int = OUTPUT_TAIL,
        timeout: float | None = None,
    ) -> Trial:
        """Run one of the gate's commands, and read its reports. `options` are for any pytest that it starts."""
        checkout.used = True
        if not has_own_pytest_report(checkout.tree, step.directory):
            options += " " + shlex.quote(f"--junitxml={bench.cache_inside}/{FOLDER}/{PYTEST_REPORT}")
        globs, paths = self._settings.verification.reports, Paths(checkout.tree.sizes, step.directory)
        with collecting(bench.checkout, bench.cache, globs, paths) as (pytests, found):
            trial = bench.attempt(step, kept=kept, pytest_options=options, timeout=timeout, meanwhile=pytests.set_aside)
        return replace(trial, cases=found.cases, problem=found.problem)

    def _checkout(self, commit: str, *, fresh: bool) -> _Checkout:
        user = self._user(commit)
        known = self._open.get(user)
        if not known or known.tree.commit != commit or (fresh and known.used) or GateRun(known.setup).failure:
            bench, tree = self._bench_of(user), Tree(self._repository.git, commit)
            if user != "gate":
                bench.journal.say(f"Checking out {self._name(commit)}")
            files.remove(bench.checkout)
            self._repository.clone(bench.checkout, self._branch, commit, self._base.name, self._base.commit)
            self._open[user] = _Checkout(bench, tree, bench.set_up_cleanly(self._repository, commit))
        return self._open[user]

    def _user(self, commit: str) -> User:
        return "base" if commit == self._base.commit else "gate" if commit == self._head else "trial"

    def _name(self, commit: str) -> str:
        known = {"base": "the base", "gate": "the change"}
        return known.get(self._user(commit)) or self._repository.git("log", "-1", "--format=%s", commit)


def _unless_killed(trials: list[Trial]) -> list[Trial]:
    """Return the trials, or raise `Killed` if one was. A kill says nothing about the change, or about the base."""
    if killed := [trial for trial in trials if trial.ended.killed]:
        raise Killed(f"{killed[0].ending}: it was killed, perhaps for lack of memory")
    return trials
