"""Finds the work that a task holds up."""

from collections import defaultdict

from subsched_dagster.scheduling.situation import Situation


class Behind:
    """The unfinished tasks that need each task, directly or not. Each set is a number's bits, which keeps it quick."""

    def __init__(self, situation: Situation) -> None:
        self._keys = situation.plan.tasks  # in dependency order
        self._bits: dict[str, int] = defaultdict(int)
        for place, key in reversed(list(enumerate(self._keys))):
            task = situation.tasks[key]
            if not (task.complete or task.cancelled or task.spec.closed):
                for need in situation.plan.needs[key]:
                    self._bits[need] |= 1 << place | self._bits[key]

    def count(self, key: str) -> int:
        return self._bits[key].bit_count()

    def keys(self, key: str) -> list[str]:
        return [each for each, bit in zip(self._keys, reversed(f"{self._bits[key]:b}"), strict=False) if bit == "1"]
