"""The job that runs one pass of a task, and the assets that it runs."""

import warnings
from collections.abc import Sequence

from dagster import AssetSelection, Definitions, PreviewWarning, define_asset_job, in_process_executor

from subsched_dagster.defs.assets import competition_spec, stage_asset
from subsched_dagster.defs.location import location_defaults
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import shape_of
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.runtime.internals import UnresolvedAssetJobDefinition
from subsched_dagster.store.database import Store


def pass_job(names: Names) -> UnresolvedAssetJobDefinition:
    return define_asset_job(
        names.of("pass"),
        selection=AssetSelection.assets(*(names.asset(stage) for stage in Stage)),
        description="One pass: from a task's next stage onward, until a gate says no or the work is delivered.",
        executor_def=in_process_executor,
        run_tags={"dagster/max_retries": "0"},  # the dispatch sensor resumes a pass that breaks off
    )


def stage_definitions(names: Names, commands: Sequence[str]) -> Definitions:
    """Return a project's stage assets. Each of the gate's `commands` becomes a check."""
    warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", PreviewWarning)
    return Definitions(assets=[*(stage_asset(names, stage, commands) for stage in Stage), competition_spec(names)])


def worker_definitions(home: Home, project: str) -> Definitions:
    """Return only what the worker of one project's pass needs: no sensor, no other job and no other project."""
    subsched, names = SubschedResource(home=home, store=Store(home)), Names(project)
    opened = subsched.project(project)
    subsched.store.check_home(opened.checkout)
    _, commands = shape_of(opened)
    job = Definitions(jobs=[pass_job(names)])
    return Definitions.merge(location_defaults(subsched), stage_definitions(names, commands), job)
