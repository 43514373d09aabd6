"""Derives each task's status and reason from the situation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from subsched_dagster.graph.model import key_order
from subsched_dagster.lifecycle.stages import STAGES
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.scheduling.train import train_waits


@dataclass(frozen=True)
class TaskView:
    """A task with its status, its wave, and why it waits."""

    task: Task
    status: Status
    wave: int | None
    wait: Wait | None
    needs: Sequence[str]

    @property
    def moving(self) -> bool:
        """Whether it is running, about to start, or in a wait that soon ends by itself."""
        return self.wait.brief if self.wait else self.task.claim is not None or not self.task.complete

    @property
    def stuck(self) -> bool:
        """Whether it can never start until a person acts on it, or on what it needs."""
        return self.status in (Status.NEEDS_HUMAN, Status.BLOCKED)

    @property
    def reason(self) -> str | None:
        reason = self.wait.reason if self.wait else None
        if not (troubles := self.task.followup.troubles) or self.task.complete:
            return reason
        return "; ".join(filter(None, [*(f"cannot {what}: {why}" for what, why in troubles.items()), reason]))


def overview(situation: Situation) -> list[TaskView]:
    waits, needs = decide(situation).waits, situation.plan.needs
    waits |= {key: wait for key, wait in train_waits(situation).items() if not _is_blocked(waits.get(key))}
    waits |= unstarted(situation, waits)
    if down := situation.project.down("docker", situation.now):  # nobody can tell whether these are still running
        lost = Wait(down.reason, until=down.until, brief=down.brief, outage=True)
        waits |= {key: lost for key, task in situation.tasks.items() if task.claim}
    if situation.full_disk:  # nor can these store that they have stopped
        full = Wait(situation.full_disk, until=situation.now, outage=True)
        waits |= {key: full for key, task in situation.tasks.items() if task.claim}
    return [
        TaskView(
            task,
            _status(task, waits.get(key)),
            situation.wave_of(key),
            waits.get(key),
            needs.get(key, task.spec.depends_on),
        )
        for key, task in sorted(situation.tasks.items(), key=lambda item: key_order(item[0]))
    ]


def _is_blocked(wait: Wait | None) -> bool:
    return wait is not None and wait.status is Status.BLOCKED


def unstarted(situation: Situation, waits: Mapping[str, Wait]) -> dict[str, Wait]:
    """While `dispatch` is off, return that as the wait of each task that would otherwise start, now or in its turn."""
    if "dispatch" not in situation.project.stopped_sensors:
        return {}
    sensor = f"{situation.project.name}__dispatch"
    off = Wait(f"the sensor {sensor} is off, so nothing starts; turn it on under Automation in Dagster's UI")
    return {
        key: off._replace(code="DISPATCH_OFF")
        for key, task in situation.tasks.items()
        if task.stage and not task.claim and (key not in waits or waits[key].brief or waits[key].in_turn)
    }


def _status(task: Task, wait: Wait | None) -> Status:
    if task.cancelled:
        return Status.CANCELLED
    if task.stage is None:
        return Status.COMPLETE
    row = STAGES[task.stage]
    if task.claim and row.running is not row.waiting:
        return row.running if task.claim.run_id else Status.DISPATCHED
    return wait.status if wait and wait.status else row.waiting
