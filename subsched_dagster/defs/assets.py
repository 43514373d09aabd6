"""One asset a stage, partitioned by task."""

from collections.abc import Iterator

from dagster import (
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetsDefinition,
    AssetSpec,
    MaterializeResult,
    multi_asset,
)

from subsched_dagster.core.task import PASS_STAGES, Stage
from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.stages.runner import Pass, run_stage
from subsched_dagster.stages.verification import GATE

_DESCRIPTIONS = {
    Stage.IMPLEMENTATION: "An agent, or a shell command, works in the task's own workspace.",
    Stage.VERIFICATION: "The work is rebased on the fetched base, and gated in a clean checkout.",
    Stage.PULL_REQUEST: "The gated commit is pushed: to a pull request, or to the integration branch.",
    Stage.MERGE: "The work is in the base. Recorded by the sensor that sees it.",
}
_CHECKS = {Stage.VERIFICATION: {GATE: "`verification.commands` pass on a clean checkout of the rebased commit."}}


def stage_spec(names: Names, stage: Stage) -> AssetSpec:
    earlier = list(Stage)[: list(Stage).index(stage)]
    return AssetSpec(
        names.asset(stage),
        deps=[names.asset(before) for before in earlier[-1:]],
        description=_DESCRIPTIONS[stage],
        group_name=names.project,
        partitions_def=names.partitions,
        skippable=stage in PASS_STAGES,
    )


def stage_asset(home: Home, names: Names, stage: Stage) -> AssetsDefinition:
    key = names.asset(stage)
    checks = [
        AssetCheckSpec(name, asset=key, description=description, blocking=True, partitions_def=names.partitions)
        for name, description in _CHECKS.get(stage, {}).items()
    ]

    # A subsettable multi-asset may yield nothing: downstream is then skipped, and the run stays green.
    @multi_asset(name=names.of(stage), specs=[stage_spec(names, stage)], check_specs=checks, can_subset=True)
    def asset(context: AssetExecutionContext) -> Iterator[MaterializeResult[None] | AssetCheckResult]:
        if key not in context.selected_asset_keys:
            context.log.warning(f"A check runs only as part of its stage; materialize {stage} instead.")
            return
        selected = context.job_def.asset_layer.selected_asset_keys
        stages = [stage for stage in PASS_STAGES if names.asset(stage) in selected]
        this = Pass(context.run.run_id, context.partition_key, stages, context.log.info)
        report = run_stage(Project.named(home, names.project), stage, this)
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
