"""The `notifications` sensor. It is apart from `dispatch`, so that a slow service delays no work."""

import time

from dagster import DefaultSensorStatus, Definitions, SensorResult, sensor
from filelock import Timeout

from subsched_dagster.defs.scope import Scope
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.loops.notifications.notifying import PATIENCE_SECONDS, notify
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store


def notification_definitions(home: Home, store: Store, scope: Scope) -> Definitions:
    @sensor(name=scope.of("notifications"), minimum_interval_seconds=15, default_status=DefaultSensorStatus.RUNNING)
    def notifications() -> SensorResult:
        """Sends every project's notifications."""
        deadline, notes = time.monotonic() + PATIENCE_SECONDS, []
        for state in scope.projects(store):
            try:
                if notify(Project(home, store, state), deadline):
                    notes.append(f"{state.name}: some are waiting for another try")
            except (SubschedError, Timeout) as error:
                notes.append(f"{state.name}: {error}")
        return SensorResult(skip_reason="\n".join(notes) or "Nothing is waiting to be sent.")

    return Definitions(sensors=[notifications])
