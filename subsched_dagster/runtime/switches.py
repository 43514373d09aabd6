"""Copies into the store which sensors a person has turned off, so that every front end can say so without Dagster."""

import json
import sqlite3
from contextlib import closing, suppress

from subsched_dagster.home import Home
from subsched_dagster.runtime import storage
from subsched_dagster.store.database import Store

_STOPPED = "SELECT instigator_body FROM {} WHERE status = 'STOPPED'"


def note_stopped_sensors(home: Home, store: Store) -> None:
    """Bring each project's list up to date. A sensor that all projects share is on every list."""
    with suppress(sqlite3.Error):  # damaged storage is found and replaced elsewhere
        names = {json.loads(body)["origin"]["job_name"] for body in _stopped_states(home, store)}
        with store.read() as ledger:
            states = ledger.projects()
        for state in states:
            own = {name.removeprefix(f"{state.name}__") for name in names}
            if (stopped := tuple(sorted(name for name in own if "__" not in name))) != state.stopped_sensors:
                put_stopped_sensors(store, state.name, stopped)


def put_stopped_sensors(store: Store, project: str, stopped: tuple[str, ...]) -> None:
    with store.write() as ledger:
        for state in ledger.projects():
            if state.name == project and state.stopped_sensors != stopped:
                ledger.put_project(state.but(stopped_sensors=stopped))
                ledger.record(project, "updated", "a sensor has been turned on or off")


def _stopped_states(home: Home, store: Store) -> list[str]:
    if store.shared:
        with store.read() as ledger:
            return list(ledger.connection.exec_driver_sql(_STOPPED.format(f"{storage.SCHEMA}.instigators")).scalars())
    with closing(sqlite3.connect(f"{(home.dagster / storage.TICKS_FILE).as_uri()}?mode=rw", uri=True)) as database:
        return [body for (body,) in database.execute(_STOPPED.format("instigators"))]
