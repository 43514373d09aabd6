"""When subsched's own daemon ticks a sensor, and when it launches a run."""

import time
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, InstigatorType, SensorInstigatorData
from dagster._daemon.daemon import IntervalDaemon

from subsched_dagster.runtime import daemon_entry
from subsched_dagster.runtime.daemon_entry import TICK_AGAIN, is_too_soon, wake_on_submit
from tests.rig.site import until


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


def test_a_queued_run_ends_the_launchers_wait(monkeypatch):
    monkeypatch.setattr(daemon_entry, "QUEUE_SECONDS", 3600)
    looks = []

    class Coordinator:
        def submit_run(self, context):
            return context

    class Launcher(IntervalDaemon):
        @classmethod
        def daemon_type(cls):
            return "LAUNCHER"

        def run_iteration(self, workspace):
            yield looks.append(workspace)

    wake_on_submit(Coordinator, Launcher)
    Thread(target=list, args=[Launcher(1).core_loop("a look", Event())], daemon=True).start()
    until(lambda: looks)
    assert Coordinator().submit_run("a run") == "a run"
    until(lambda: len(looks) > 1)
    assert looks == ["a look", "a look"]
