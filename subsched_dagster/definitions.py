"""The code locations that `workspace.yaml` names."""

from dagster import Definitions, definitions

from subsched_dagster.defs.backlog import backlog_definitions
from subsched_dagster.defs.pipeline import pipeline_definitions
from subsched_dagster.home import Home


@definitions
def pipeline() -> Definitions:
    return pipeline_definitions(Home.locate())


@definitions
def backlog() -> Definitions:
    return backlog_definitions(Home.locate())
