"""Finds the project whose stages a Dagster run would execute."""

from dagster import DagsterRun

from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store


def project_of(run: DagsterRun, home: Home) -> Project | None:
    """Return the project whose stages the run would execute, if any. Tags are ignored, as anyone can set them."""
    keys = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
    names = {key.path[0] for key in keys if len(key.path) == 2}
    store = Store(home)
    with store.read() as ledger:
        states = [state for state in ledger.projects() if state.name in names or run.job_name == f"{state.name}__pass"]
    return Project(home, store, states[0]) if states else None
