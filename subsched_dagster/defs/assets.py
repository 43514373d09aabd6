"""Defines an asset for each row of the table of stages, with a partition for each task."""

from collections.abc import Iterator, Sequence
from functools import partial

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

from subsched_dagster.defs.endings import end_run
from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.lifecycle.stages import PASS_STAGES, STAGES, Stage, stages_before
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime.begun import mark_reached
from subsched_dagster.stages.registry import BLOCKING_CHECKS, checks_of
from subsched_dagster.stages.runner.running import Pass, run_stage
from subsched_dagster.stages.train.running import run_train
from subsched_dagster.text import one_line

TITLE_TAG = "title"


def stage_spec(names: Names, stage: Stage) -> AssetSpec:
    return AssetSpec(
        names.asset(stage),
        deps=[names.asset(before) for before in stages_before(stage)],
        description=STAGES[stage].description,
        group_name=names.project,
        partitions_def=names.partitions,
        skippable=True,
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
        project, step = subsched.project(names.project), names.of(stage)

        def reach(stage: Stage) -> None:
            mark_reached(context.instance, context.run, names.asset(stage), context.partition_key, step)

        this = Pass(context.run.run_id, context.partition_key, stages, context.log.info, partial(reach, stage))
        if stage is [*stages, Stage.MERGE][0] and TITLE_TAG not in context.run.tags:  # it was launched by hand
            _name_run(context, project)
        report = run_train(project, this) if stage is Stage.MERGE else run_stage(project, stage, this)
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
        if report.ending:
            if report.facts is not None and report.next_stage in PASS_STAGES:  # the one that is held shows as failed
                reach(report.next_stage)
            end_run(context.instance, context.run, report.ending)

    return asset


def title_tags(task: Task) -> dict[str, str]:
    """Return the tag by which a person knows a run's task in the list of runs."""
    return {TITLE_TAG: one_line(task.spec.title, 120) or task.name}


def _name_run(context: AssetExecutionContext, project: Project) -> None:
    with project.store.read() as ledger:
        task = ledger.find_task(project.name, context.partition_key)
    if task:
        context.instance.add_run_tags(context.run.run_id, title_tags(task))
