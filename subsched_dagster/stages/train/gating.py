"""Runs the gate for a train, once for each tree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from subsched_dagster.lifecycle.sight import digest_of
from subsched_dagster.project import TRAIN
from subsched_dagster.stages.branches.contents import fetch_for_base, fetch_for_work
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.bench import Bench, Trial
from subsched_dagster.stages.gate.checkouts import setup_outage
from subsched_dagster.stages.gate.lab import Lab, User
from subsched_dagster.stages.train.combining import Car, Combiner
from subsched_dagster.workspace import files


class Halted(Exception):
    """The train has been told to stop."""


class Gates:
    def __init__(self, context: Context, combiner: Combiner, green: str) -> None:
        """`green` is the mark of a tree that has passed before, as that of a batch which a kill has cut short."""
        self._context, self._combiner = context, combiner
        self._folder = context.project.workspace(TRAIN).path
        self._failures: dict[str, Trial | None] = {green: None}
        self.count = 0
        """How many have run."""

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        files.remove(self._folder)
        try:
            yield
        finally:
            files.remove(self._folder)

    def mark(self, commit: str) -> str:
        project = self._context.project
        return digest_of((project.repository.tree(commit), project.settings.verification.model_dump_json()))

    def is_known(self, commit: str) -> bool:
        return self.mark(commit) in self._failures

    def passes(self, cars: Sequence[Car]) -> bool:
        return not self.failure_of(cars)

    def failure_of(self, cars: Sequence[Car]) -> Trial | None:
        words = " + ".join([self._combiner.base.name, *(car.task.name for car in cars)])
        return self.failure(self._combiner.tips(cars)[-1], words)

    def failure(self, commit: str, words: str) -> Trial | None:
        """Return the command of the gate that fails on a commit, if one does."""
        if (mark := self.mark(commit)) not in self._failures:
            self._context.journal.say(f"Gating {words}")
            self.count += 1
            self._failures[mark] = self._gate(commit)
        return self._failures[mark]

    def _gate(self, commit: str) -> Trial | None:
        context, base, project = self._context, self._combiner.base, self._context.project
        fetch_for_base(context, base)
        fetch_for_work(context, base.commit, commit)
        results = project.folder / "results"
        with Lab(project.repository, project.settings, self._bench, base, "subsched/train", results) as lab:
            failure = lab.gate(commit).failure
            on_base = lab.failed_setup(base.commit) if failure and failure.is_setup else None
        if context.claim.must_stop():
            raise Halted
        if on_base:
            raise setup_outage(on_base, base)
        return failure

    def _bench(self, user: User) -> Bench:
        context, project = self._context, self._context.project
        checkout, cache = self._folder / user, self._folder / f"{user}-cache"
        return Bench(
            context.sandbox,
            project.settings,
            checkout,
            cache,
            context.owner,
            context.journal,
            context.claim.should_stop,
        )
