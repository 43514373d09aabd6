"""Defines an asset for each row of the table of stages, with a partition for each task."""

from collections.abc import Iterator, Sequence

from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetMaterialization,
    AssetsDefinition,
    AssetSpec,
    MaterializeResult,
    multi_asset,
)

from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.lifecycle.stages import PASS_STAGES, STAGES, Stage, stages_before
from subsched_dagster.stages.registry import BLOCKING_CHECKS, checks_of
from subsched_dagster.stages.runner.running import Pass, run_stage


def stage_spec(names: Names, stage: Stage) -> AssetSpec:
    return AssetSpec(
        names.asset(stage),
        deps=[names.asset(before) for before in stages_before(stage)],
        description=STAGES[stage].description,
        group_name=names.project,
        partitions_def=names.partitions,
        skippable=stage in PASS_STAGES,
    )


def competition_spec(names: Names) -> AssetSpec:
    return AssetSpec(
        names.competition,
        deps=[names.asset(Stage.IMPLEMENTATION)],
        description="A competitive task's candidates, side by side. Recorded by `implementation`.",
        group_name=names.project,
        partitions_def=names.partitions,
    )


def stage_asset(names: Names, stage: Stage, commands: Sequence[str]) -> AssetsDefinition:
    """Return the asset that runs this stage for the task that the run's partition names."""
    key = names.asset(stage)
    checks = [
        AssetCheckSpec(
            name, asset=key, description=description, blocking=name in BLOCKING_CHECKS, partitions_def=names.partitions
        )
        for name, description in checks_of(stage, commands).items()
    ]

    # A subsettable multi-asset may yield nothing: downstream is then skipped, and the run stays green.
    @multi_asset(name=names.of(stage), specs=[stage_spec(names, stage)], check_specs=checks, can_subset=True)
    def asset(
        context: AssetExecutionContext, subsched: SubschedResource
    ) -> Iterator[MaterializeResult[None] | AssetCheckResult]:
        if key not in context.selected_asset_keys:
            context.log.warning(f"A check runs only as part of its stage; materialize {stage} instead.")
            return
        selected = context.job_def.asset_layer.selected_asset_keys
        stages = [stage for stage in PASS_STAGES if names.asset(stage) in selected]
        this = Pass(context.run.run_id, context.partition_key, stages, context.log.info)
        report = run_stage(subsched.project(names.project), stage, this)
        if report.candidates:
            shown = AssetMaterialization(names.competition, partition=this.key, metadata=metadata(report.candidates))
            context.log_event(shown)
        if report.facts is None:
            context.log.warning(report.message)
        else:
            context.log.info(report.message)
            yield MaterializeResult(asset_key=key, metadata=metadata(report.facts))
        wanted = {check.name for check in context.selected_asset_check_keys}
        for check in report.checks:
            if check.name in wanted:
                yield AssetCheckResult(
                    asset_key=key,
                    check_name=check.name,
                    passed=check.passed,
                    severity=AssetCheckSeverity.WARN,  # an ordinary "no" must not look like a crash
                    metadata=metadata(check.facts),
                )

    return asset
