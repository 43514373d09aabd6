"""Works out which fallback tasks stand by, which have stepped in, and which are not needed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from subsched_dagster.lifecycle.task import Task


class Fallbacks:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._tasks = tasks
        self._primaries: dict[str, list[Task]] = defaultdict(list)
        for task in tasks.values():
            if task.spec.policy.fallback:
                self._primaries[task.spec.policy.fallback].append(task)
        self.idle = {key for key in self._primaries if key in tasks and not tasks[key].under_way}
        """Those whose primaries have not failed. One that has stepped in stays in while its work is under way."""
        while called := {key for key in self.idle if any(map(self._calls, self._primaries[key]))}:
            self.idle -= called
        self.unneeded: set[str] = set()
        while more := {key for key in self.idle - self.unneeded if all(map(self._settled, self._primaries[key]))}:
            self.unneeded |= more

    def __bool__(self) -> bool:
        return bool(self._primaries)

    def primaries(self, key: str) -> list[Task]:
        """Return the tasks that a fallback stands by for, or stands in for."""
        found = self._primaries.get(key, [])
        return found if key in self.idle else [primary for primary in found if self._calls(primary)]

    def stand_ins(self, key: str) -> Iterator[str]:
        """Yield a failed task's fallback, and that one's fallback if it has failed too."""
        seen = {key}
        while (task := self._tasks.get(key)) and task.replaced and (key := task.spec.policy.fallback or "") not in seen:
            seen.add(key)
            yield key

    def recovered(self, task: Task) -> bool:
        """Whether a failed task needs nothing more, because it is optional or its fallback has finished."""
        stand_ins = (self._tasks.get(key) for key in self.stand_ins(task.key))
        return task.skipped or any(each and (each.complete or each.skipped) for each in stand_ins)

    def _calls(self, primary: Task) -> bool:
        return primary.replaced and primary.key not in self.idle

    def _settled(self, task: Task) -> bool:
        return task.complete or task.skipped or task.spec.closed == "completed" or task.key in self.unneeded
