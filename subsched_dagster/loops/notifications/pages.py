"""The pages that notifications link to: the board's, or Dagster's where another daemon's UI has no board."""

from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.ui_address import BOARD

CAPACITY_ASSET_MEMO = "capacity-asset"
"""The memo that holds the capacity asset's key, which has a prefix in a team's own deployment."""


class Pages:
    def __init__(self, project: Project) -> None:
        self._name, self._ui = project.name, project.settings.notifications.ui_url
        with project.store.read() as ledger:
            self._capacity = ledger.memo(CAPACITY_ASSET_MEMO) or "capacity"
        is_own = self._capacity == "capacity" and not Daemon(project.home, project.store).served_elsewhere(project.name)
        self._board = f"{self._ui}{BOARD}" if is_own else None

    def task(self, task: Task) -> str:
        if self._board:
            return f"{self._board}/projects/{self._name}/tasks/{task.key}"
        return f"{self._ui}/assets/{self._name}/{task.stage}?view=partitions&partition={task.key}"

    @property
    def queue(self) -> str:
        return f"{self._board}/" if self._board else f"{self._ui}/runs"

    @property
    def quota(self) -> str:
        return f"{self._board}/quota" if self._board else f"{self._ui}/assets/{self._capacity}"

    @property
    def report(self) -> str:
        return f"{self._board}/night" if self._board else f"{self._ui}/assets/{self._name}/morning_report"
