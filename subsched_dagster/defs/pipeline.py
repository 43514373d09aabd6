"""Builds the `pipeline` code location from the registered projects."""

import warnings

from dagster import AssetSelection, Definitions, PreviewWarning, define_asset_job, in_process_executor

from subsched_dagster.defs.assets import competition_spec, stage_asset, stage_spec
from subsched_dagster.defs.capacity import capacity_definitions
from subsched_dagster.defs.jobs import operator_jobs
from subsched_dagster.defs.location import location_defaults
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.nightly import nightly_definitions
from subsched_dagster.defs.notifications import notification_definitions
from subsched_dagster.defs.scope import Scope
from subsched_dagster.defs.sensors import sensors
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.stages import PASS_STAGES, Stage
from subsched_dagster.project import shape_of
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store.database import Store


def pipeline_definitions(home: Home) -> Definitions:
    store, scope = Store(home), Scope()
    projects = [project_definitions(home, store, state) for state in scope.projects(store)]
    return Definitions.merge(location_defaults(), shared_definitions(home, store, scope), *projects)


def shared_definitions(home: Home, store: Store, scope: Scope) -> Definitions:
    return Definitions.merge(capacity_definitions(home, store, scope), notification_definitions(home, store, scope))


def project_definitions(home: Home, store: Store, state: ProjectState) -> Definitions:
    """Each job names its executor, because a team's code location has a default of its own."""
    warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", PreviewWarning)
    names, (schedule, commands) = Names(state.name), shape_of(state)
    job = define_asset_job(
        names.of("pass"),
        selection=AssetSelection.assets(*(names.asset(stage) for stage in PASS_STAGES)),
        description="One pass: from a task's next stage onward, until a gate says no or the work is delivered.",
        executor_def=in_process_executor,
        run_tags={"dagster/max_retries": "0"},  # the dispatch sensor resumes a pass that breaks off
    )
    stages = Definitions(
        assets=[
            *(stage_asset(home, names, stage, commands) for stage in PASS_STAGES),
            stage_spec(names, Stage.MERGE),
            competition_spec(names),
        ],
        jobs=[job, *operator_jobs(home, names)],
        sensors=sensors(home, store, names, job),
    )
    return Definitions.merge(stages, nightly_definitions(home, store, names, schedule)) if schedule else stages
