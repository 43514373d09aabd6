"""How a poll reads the queue, and moves a task that may have changed while the forge was being asked."""

from subsched_dagster.lifecycle.moves import Step
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.store.database import Store


def working_situation(project: Project) -> Situation:
    """Return the situation with the unfinished tasks, those that they name, and the last ones to finish."""
    with project.store.read() as ledger:
        return ledger.working_situation(project.name, project.settings)


def apply_step(store: Store, seen: Task, step: Step) -> Task:
    """Apply a step and return the stored task. If the task has changed since it was `seen`, do nothing."""
    with store.write() as ledger:
        task = ledger.task(seen.project, seen.key)
        return ledger.apply(step(task)) if task.version == seen.version else seen
