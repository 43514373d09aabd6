"""Ends a run as failed or cancelled, with a reason for a person and no stack trace."""

import sys
from typing import NoReturn

from dagster import DagsterExecutionInterruptedError, DagsterInstance, DagsterRun, Failure

from subsched_dagster.stages.runner.endings import RunEnding
from subsched_dagster.text import printable


def fail(why: str) -> NoReturn:
    """Fail the step. Call it outside any `except`, or Dagster shows that error too."""
    sys.tracebacklimit = 0
    raise Failure(printable(why), allow_retries=False)


def end_run(instance: DagsterInstance, run: DagsterRun, ending: RunEnding) -> NoReturn:
    if ending.status == "failed":
        fail(ending.why)
    instance.report_run_canceling(run, printable(ending.why))  # or Dagster takes the interruption for a crash
    sys.tracebacklimit = 0
    raise DagsterExecutionInterruptedError(printable(ending.why))
