"""When subsched's own daemon ticks a sensor."""

import time
from types import SimpleNamespace

import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, InstigatorType, SensorInstigatorData

from subsched_dagster.runtime.daemon_entry import TICK_AGAIN, is_too_soon


@pytest.mark.parametrize(
    ("cursor", "succeeded", "interval", "elapsed", "waits"),
    [
        (TICK_AGAIN, True, 1, 0, False),
        (TICK_AGAIN, False, 1, 2, True),
        ("any other", True, 1, 2, True),
        ("any other", True, 1, 5, False),
        ("any other", True, 15, 5, True),
    ],
)
def test_only_a_sensor_that_asks_is_ticked_before_its_time(cursor, succeeded, interval, elapsed, waits):
    started = time.time() - elapsed
    last = SensorInstigatorData(started, cursor=cursor, last_tick_success_timestamp=started if succeeded else None)
    origin = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("pipeline"), "app").get_instigator_origin("dispatch")
    state = InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.RUNNING, last)
    assert is_too_soon(state, SimpleNamespace(min_interval_seconds=interval)) is waits
