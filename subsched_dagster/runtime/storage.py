"""Dagster's storage. It only has the history of runs, so a damaged one is set aside and the work goes on."""

import os
import shutil
import sys
from pathlib import Path

from subsched_dagster.home import Home
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store.damage import fault_in

_SHARED = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
_CREATE = "import dagster; i = dagster.DagsterInstance.get(); i.get_runs(limit=1); i.all_instigator_state()"


def fault(home: Home) -> str | None:
    """A run's own event log is left out, as only that run needs it."""
    found = ((name, fault_in(home.dagster / name)) for name in _SHARED)
    return next((f"{name}: {what}" for name, what in found if what), None)


def prepare(home: Home) -> None:
    """The caller holds the daemon's lock."""
    if damage := fault(home):
        # Dagster's storage is ruined if two processes create it at once, or if one is killed doing so.
        draft, aside = home.path / "dagster.draft", home.path / "dagster.damaged"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        with tethered([sys.executable, "-c", _CREATE], env=os.environ | {"DAGSTER_HOME": str(draft)}) as creation:
            if creation.wait():
                sys.exit(f"cannot make Dagster's storage in {draft}")
        if home.dagster.exists():
            print(f"Dagster's storage is damaged ({damage}); it is now in {aside}", flush=True)
            shutil.rmtree(aside, ignore_errors=True)
            home.dagster.rename(aside)
        draft.rename(home.dagster)
    settings = home.dagster / "dagster.yaml"
    # A worker that is starting must not read half of it.
    shutil.copyfile(Path(__file__).with_name(settings.name), settings.with_suffix(".new")).replace(settings)
