"""The code locations that `workspace.yaml` names."""

import gc
import os
import sys

from dagster import Definitions, definitions

from subsched_dagster.defs.backlog import backlog_definitions
from subsched_dagster.defs.pipeline import pipeline_definitions
from subsched_dagster.home import Home
from subsched_dagster.runtime.daemon import SUPERVISED_VARIABLE


@definitions
def pipeline() -> Definitions:
    if SUPERVISED_VARIABLE in os.environ:  # the process is then subsched's own
        # Each query and each file makes a sensor's thread wait for all the busy ones to use up their turns.
        sys.setswitchinterval(0.0002)
        gc.set_threshold(50_000)
    return pipeline_definitions(Home.locate())


@definitions
def backlog() -> Definitions:
    return backlog_definitions(Home.locate())
