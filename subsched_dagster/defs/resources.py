"""The resource from which assets, jobs and sensors get their project."""

import sys

from dagster import ConfigurableResource, InitResourceContext, ResourceDependency

from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store

RESOURCE_KEY = "subsched"
"""Also the name of the parameter through which Dagster hands the resource over."""


class SubschedResource(ConfigurableResource["SubschedResource"]):
    """Opens the projects of one subsched home. It takes no config."""

    # These are not config fields, which a run's config could override, or fill from an environment variable.
    home: ResourceDependency[Home]
    store: ResourceDependency[Store]

    def teardown_after_execution(self, context: InitResourceContext) -> None:
        vars(sys).pop("tracebacklimit", None)  # which `endings` has set, and the process may live on

    def project(self, name: str) -> Project:
        """Return the project with its checkout and settings as they are at this moment."""
        return Project.named(self.home, name, self.store)
