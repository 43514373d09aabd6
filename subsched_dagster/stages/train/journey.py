"""What the parts of one train share: its run, what it has learnt, and its writes to the store."""

from dataclasses import dataclass, field

from subsched_dagster.lifecycle import merging
from subsched_dagster.lifecycle.moves import Move, Step
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.merging_state import Merging
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import Train, own_wait
from subsched_dagster.stages.context import Check, Context
from subsched_dagster.stages.train.clearing import read_clearance
from subsched_dagster.stages.train.combining import Car


@dataclass
class Journey:
    context: Context
    train: Train
    landed: list[Car] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    gates: int = 0

    @property
    def project(self) -> Project:
        return self.context.project

    @property
    def state(self) -> Merging:
        with self.project.store.read() as ledger:
            return ledger.project(self.project.name).merging

    def note(self, **changes: object) -> None:
        with self.context.claim.changing() as (ledger, _):
            ledger.put_project(ledger.project(self.project.name).with_merging(**changes))

    def move(self, key: str, step: Step, **data: object) -> None:
        """Move a task that still waits for its merge. A person may have moved it meanwhile."""
        with self.context.claim.changing() as (ledger, _):
            if merging.awaits_merge(task := ledger.task(self.project.name, key)):
                ledger.apply(move := step(task), **data)
                if move.event != "updated":
                    self.context.journal.write(f"{task.name}: {move.message}\n".encode())

    def change_clearance(self, key: str, **changes: object) -> None:
        def step(task: Task) -> Move:
            assert task.followup.clearance
            return merging.cleared(task, task.followup.clearance.but(**changes))

        self.move(key, step)

    def last_look(self, car: Car) -> PullRequest | None:
        """Read a pull request once more, and return it if it may still be merged at the car's head."""
        spec = self.project.forge.tracker.refresh(self.project.task(car.task.key))
        with self.context.claim.changing() as (ledger, _):
            ledger.put_specs(self.project.name, {car.task.key: spec})
            task = ledger.task(self.project.name, car.task.key)
        if not (merging.awaits_merge(task) and task.pr and task.pr.head == car.head):
            return None
        clearance, pr = read_clearance(self.project, task)
        if clearance != task.followup.clearance:
            self.move(task.key, lambda task: merging.cleared(task, clearance))
        return pr if self.may_land(car) else None

    def may_land(self, car: Car) -> bool:
        """Say whether the store, the settings and the grants still allow it, as they are now."""
        situation = self.now()
        if not merging.awaits_merge(task := situation.tasks.get(car.task.key) or self.project.task(car.task.key)):
            return False
        if wait := own_wait(situation, task):
            self.context.journal.say(f"{task.name} stays: {wait.reason}")
        return wait is None and (task.pr.head if task.pr else task.commits.verified) == car.head

    def now(self) -> Situation:
        project = self.project
        return Project.named(project.home, project.name, project.store).situation(whole=False)
