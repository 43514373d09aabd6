"""Works out, in the bare repository, what the base would be once each change has landed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from subsched_dagster.forges.base import Base
from subsched_dagster.forges.merging import Way
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.workspace import history


class Car(NamedTuple):
    """One change in a train."""

    task: Task
    head: str


@dataclass
class Combiner:
    project: Project
    base: Base
    way: Way

    def __post_init__(self) -> None:
        self._made: dict[tuple[str, str], str] = {}

    def add(self, tip: str, car: Car) -> str:
        """Return a commit with the car on top of `tip`, or raise `Conflict`."""
        if (tip, car.head) not in self._made:
            self._made[tip, car.head] = self._merged(tip, car) if car.task.is_issue else self._rebased(tip, car)
        return self._made[tip, car.head]

    def tips(self, cars: Sequence[Car]) -> list[str]:
        """Return the base's commit, and then the commit after each car."""
        tips = [self.base.commit]
        for car in cars:
            tips.append(self.add(tips[-1], car))
        return tips

    def couple(self, cars: Sequence[Car], parents: dict[str, list[str]]) -> list[Car]:
        """Return the cars that can land in this order: each after its `parents`, and with no conflict."""
        coupled, tip = dict[str, Car](), self.base.commit
        for car in cars:
            with suppress(history.Conflict):
                if coupled.keys() >= set(parents[car.task.key]) and self._lands_as_meant(tip, car):
                    coupled[car.task.key], tip = car, self.add(tip, car)
        return list(coupled.values())

    def _lands_as_meant(self, tip: str, car: Car) -> bool:
        """Say whether a stacked change can follow its parents at once. Otherwise it is rebased once they have landed.

        After a squash, git no longer knows that the base has the parents' commits, and may bring back what it undid.
        """
        if not car.task.stack or self.way == "merge":
            return True
        repository = self.project.repository
        meant = history.merged_tree(repository, tip, car.head, car.task.commits.base)
        return self.way == "squash" and repository.tree(self.add(tip, car)) == meant

    def _merged(self, tip: str, car: Car) -> str:
        repository = self.project.repository
        parents = ("-p", tip, "-p", car.head) if self.way == "merge" else ("-p", tip)
        tree = history.merged_tree(repository, tip, car.head)
        return repository.git("commit-tree", tree, *parents, stdin=f"Merge {car.task.name}\n")

    def _rebased(self, tip: str, car: Car) -> str:
        """A manifest task's commits are the very ones that the integration branch gets."""
        rebased = history.rebase(self.project.repository, car.head, tip, None, car.task.commits.base)
        return self.project.seal.on(rebased, [tip])
