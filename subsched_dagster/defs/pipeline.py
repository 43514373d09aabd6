"""Builds the `pipeline` code location from the registered projects."""

from dagster import Definitions

from subsched_dagster.defs.capacity import capacity_definitions
from subsched_dagster.defs.jobs import operator_jobs
from subsched_dagster.defs.location import location_defaults
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.nightly import nightly_definitions
from subsched_dagster.defs.notifications import notification_definitions
from subsched_dagster.defs.passes import pass_job, stage_definitions
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.defs.scope import Scope
from subsched_dagster.defs.sensors import sensors
from subsched_dagster.home import Home
from subsched_dagster.kept_settings import shape_of
from subsched_dagster.project import Project
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store.database import Store


def pipeline_definitions(home: Home) -> Definitions:
    subsched, scope = SubschedResource(home=home, store=Store(home)), Scope()
    projects = [project_definitions(subsched, checkout) for checkout in scope.projects(subsched.store)]
    return Definitions.merge(location_defaults(subsched), shared_definitions(subsched, scope), *projects)


def shared_definitions(subsched: SubschedResource, scope: Scope) -> Definitions:
    """Return the sensors and the asset that serve all the projects of a code location."""
    home, store = subsched.home, subsched.store
    return Definitions.merge(capacity_definitions(home, store, scope), notification_definitions(home, store, scope))


def project_definitions(subsched: SubschedResource, checkout: Checkout) -> Definitions:
    """Return one project's assets, jobs, sensors and schedule.

    Each job names its executor, because a team's code location has a default of its own.
    """
    names, (schedule, commands) = Names(checkout.name), shape_of(Project(subsched.home, subsched.store, checkout))
    job = pass_job(names)
    return Definitions.merge(
        stage_definitions(names, commands),
        Definitions(jobs=[job, *operator_jobs(names)], sensors=sensors(subsched, names, job)),
        nightly_definitions(subsched, names, schedule) if schedule else Definitions(),
    )
