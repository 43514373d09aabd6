"""Stands for the definitions that the team already has."""

import platform

import dagster as dg


@dg.asset
def interpreter() -> dg.MaterializeResult:
    return dg.MaterializeResult(metadata={"version": platform.python_version()})
