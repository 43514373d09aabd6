"""Holds a task that could start, for the sake of order: a shared file, or the barrier before its wave.

Only a **live** task holds others: one that runs, can start, or waits only for live ones. So a task that has failed, is
not granted, or waits for a merge never stops anything that does not need it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.order import patience_ms
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.text import display


def live_tasks(situation: Situation, able: Collection[str], waits: Mapping[str, Wait]) -> set[str]:
    """Return the tasks that run, can start, or wait only for such tasks. Nothing but dependencies holds the `able`."""
    live = {key for key, task in situation.tasks.items() if task.claim and task.stage}
    for key in situation.plan.tasks:
        if key in able and (key not in waits or ((behind := waits[key].behind) and live.issuperset(behind))):
            live.add(key)
    return live


class Sequencer:
    def __init__(self, situation: Situation, live: set[str], waits: Mapping[str, Wait]) -> None:
        self._situation, self._plan, self._live = situation, situation.plan, live
        self._being_written: dict[str, str] = {}
        for task in situation.tasks.values():
            if task.claim or (task.stage is Stage.MERGE and task.key in live):  # the second waits for its train
                self.start(task)
        holders = live - situation.project.stragglers
        active = [situation.tasks[key] for key in holders if key not in waits and key in self._plan.waves]
        self._frontier = self._frontiers([task for task in active if task.begun or not self._earlier_writer(task)])

    def start(self, task: Task) -> None:
        if task.key in self._plan.nodes:
            self._being_written |= dict.fromkeys(self._plan.files_of(task.key), task.key)

    def wait(self, task: Task, *, by_hand: bool) -> Wait | None:
        """Return what holds the task. One that a person has launched does not wait for its wave."""
        node = self._plan.nodes[task.key]
        if not task.begun:  # work that has begun has had its turn
            if wait := self._earlier_writer(task):
                return wait
            wave, holder = self._frontier.get(node.base, (None, ""))
            if not by_hand and wave is not None and wave < self._plan.waves[task.key]:
                reason = f"waits for wave {wave} to end, which {display(holder)} holds (waves.gate)"
                return Wait(reason, Status.WAITING_DEPENDENCY, in_turn=True)
        for path, _ in node.writes if self._being_written else ():
            if rival := self._being_written.get(f"{node.base}/{path}"):
                return Wait(f"{display(rival)} is writing {path} too", Status.WAITING_DEPENDENCY, brief=True)
        return None

    def _earlier_writer(self, task: Task) -> Wait | None:
        for edge in self._plan.follows.get(task.key, ()):
            if edge.before in self._live:
                return Wait(
                    f"goes after {display(edge.before)}, as both use {edge.path}",
                    Status.WAITING_DEPENDENCY,
                    in_turn=True,
                )
        return None

    def _frontiers(self, active: list[Task]) -> dict[str, tuple[int, str]]:
        """Return, for each base, the first wave that holds up the later ones, and the task in it that does."""
        finished: dict[tuple[str, int], list[float]] = defaultdict(list)
        for task in self._situation.tasks.values():
            if task.finished_at and task.started_at and (wave := self._plan.waves.get(task.key)) is not None:
                finished[task.spec.source, wave].append((task.finished_at - task.started_at).total_seconds() * 1000)
        for durations in finished.values():
            durations.sort()
        frontiers: dict[str, tuple[int, str]] = {}
        for task in active:
            source, wave = task.spec.source, self._plan.waves[task.key]
            barrier = self._situation.settings.waves.barrier_for(source)
            elapsed = (self._situation.now - task.started_at).total_seconds() * 1000 if task.started_at else -1
            if barrier != "eager" and elapsed < patience_ms(barrier, finished[source, wave]):
                frontiers[source] = min(frontiers.get(source, (wave, task.key)), (wave, task.key))
        return frontiers
