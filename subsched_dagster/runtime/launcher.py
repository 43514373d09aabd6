"""The instance's run launcher."""

from collections.abc import Mapping
from typing import Any, Self

from dagster import DagsterRun
from dagster._core.launcher.base import CheckRunHealthResult, LaunchRunContext, RunLauncher
from dagster._grpc.types import ExecuteRunArgs
from dagster._serdes import ConfigurableClass, ConfigurableClassData, serialize_value

from subsched_dagster.home import Home
from subsched_dagster.runtime.host_worker import HostWorker


class HostRunLauncher(RunLauncher, ConfigurableClass):
    """Unlike Dagster's default, its workers survive a reload of the definitions and have a health check."""

    def __init__(self, inst_data: ConfigurableClassData | None = None) -> None:
        self._inst_data = inst_data
        super().__init__()  # type: ignore[no-untyped-call]

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        return cls(inst_data)

    def launch_run(self, context: LaunchRunContext) -> None:
        assert context.job_code_origin
        run_id = context.dagster_run.run_id
        arguments = ExecuteRunArgs(context.job_code_origin, run_id, self._instance.get_ref())
        HostWorker(Home.locate(), run_id).start(["api", "execute_run", serialize_value(arguments)])

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if not run or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        return HostWorker(Home.locate(), run_id).interrupt()

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        return HostWorker(Home.locate(), run.run_id).health()
