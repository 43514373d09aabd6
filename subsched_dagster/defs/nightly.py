"""The `nightly_queue` schedule and the morning report, for a project that has a `schedule`."""

from dagster import (
    AssetMaterialization,
    AssetSpec,
    DefaultScheduleStatus,
    DefaultSensorStatus,
    Definitions,
    MetadataValue,
    OpExecutionContext,
    ScheduleDefinition,
    SensorResult,
    in_process_executor,
    job,
    op,
    sensor,
)

from subsched_dagster.config.schedule import Schedule
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import SubschedError
from subsched_dagster.loops.nightly import open_window, write_due_report


def nightly_definitions(subsched: SubschedResource, names: Names, schedule: Schedule) -> Definitions:
    report = AssetSpec(
        [names.project, "morning_report"], group_name=names.project, description="The last night's work."
    )

    @op(name=names.of("sync"))
    def sync(context: OpExecutionContext, subsched: SubschedResource) -> None:
        context.log.info(open_window(subsched.project(names.project)))

    @job(
        name=names.of("open_window"),
        description="Syncs the queue as the nightly window opens.",
        executor_def=in_process_executor,
    )
    def opening() -> None:
        sync()

    @sensor(name=names.of("window_end"), minimum_interval_seconds=10, default_status=DefaultSensorStatus.RUNNING)
    def window_end() -> SensorResult:
        """Writes the morning report."""
        try:
            text = write_due_report(subsched.project(names.project))
        except SubschedError as error:
            return SensorResult(skip_reason=str(error))
        if text is None:
            return SensorResult(skip_reason="No window has ended since the last report.")
        return SensorResult(
            asset_events=[AssetMaterialization(report.key, metadata={"report": MetadataValue.md(text)})]
        )

    nightly_queue = ScheduleDefinition(
        name=names.of("nightly_queue"),
        job=opening,
        cron_schedule=schedule.cron,
        execution_timezone=schedule.timezone,
        default_status=DefaultScheduleStatus.RUNNING,
    )
    return Definitions(assets=[report], jobs=[opening], schedules=[nightly_queue], sensors=[window_end])
