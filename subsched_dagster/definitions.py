"""The code locations that `workspace.yaml` names.

Every run's worker loads this module, so each location imports only what it builds.
"""

import os
import sys

from dagster import Definitions, definitions

from subsched_dagster.home import Home
from subsched_dagster.runtime.environment import PASS_VARIABLE, SUPERVISED_VARIABLE


@definitions
def pipeline() -> Definitions:
    """Return each project's stages, jobs, sensors and schedule, or in a pass's worker only that project's stages."""
    if project := os.environ.get(PASS_VARIABLE):
        from subsched_dagster.defs.passes import worker_definitions

        return worker_definitions(Home.locate(), project)

    from subsched_dagster.defs.pipeline import pipeline_definitions

    if SUPERVISED_VARIABLE in os.environ:  # the process is then subsched's own
        # Each query and each file makes a sensor's thread wait for all the busy ones to use up their turns.
        sys.setswitchinterval(0.0002)
    return pipeline_definitions(Home.locate())


@definitions
def backlog() -> Definitions:
    """Return the graph of each project's tasks."""
    from subsched_dagster.defs.backlog import backlog_definitions

    return backlog_definitions(Home.locate())
