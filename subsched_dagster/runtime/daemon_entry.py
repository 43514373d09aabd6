"""The process of Dagster's daemon. Unlike the stock one, it keeps no task waiting for a timer.

Dagster ticks its sensors in rounds, 5 s apart, and has no setting for that. A task whose blocker ends just after a tick
would wait for the next round. Here the rounds are short, and a sensor that does not ask is still ticked every 5 s.
Likewise, a run that a sensor has queued is launched at once, and not when the queue is next looked at.
"""

import runpy
import time
from collections.abc import Iterator
from importlib import import_module
from threading import Event
from typing import Any

from subsched_dagster.runtime.dagster_cli import before_dagster
from subsched_dagster.runtime.internals import DAEMON_MODULE, QUEUE_LOOP_MODULE, SENSOR_LOOP_MODULE

TICK_AGAIN = "tick again at once"
"""The cursor with which a sensor asks. Its ticks must then do the waiting themselves."""
ROUND_SECONDS = 0.5
QUEUE_SECONDS = 1
"""How long a run that another process has queued, such as the UI, may wait."""
_USUAL_SECONDS = 5 - ROUND_SECONDS / 2


def is_too_soon(state: Any, sensor: Any) -> bool:
    """Say whether a sensor sits this round out. After a tick that has failed, it waits like any other."""
    last = state.instigator_data
    if last and last.cursor == TICK_AGAIN and last.last_tick_success_timestamp:
        return False
    elapsed = import_module(SENSOR_LOOP_MODULE).get_elapsed(state)
    return elapsed is not None and elapsed < max(sensor.min_interval_seconds, _USUAL_SECONDS)


def wake_on_submit(coordinator: Any, launcher: Any) -> None:
    """Change these two classes so that the launcher's wait between its looks at the queue ends when a run is queued."""
    queued, submit, launch = Event(), coordinator.submit_run, launcher.run_iteration

    def submit_and_wake(self: Any, context: Any) -> Any:
        run = submit(self, context)
        queued.set()
        return run

    def launch_and_wait(self: Any, *arguments: Any) -> Iterator[Any]:
        queued.clear()
        self.interval_seconds = QUEUE_SECONDS  # Dagster's own wait still follows an error
        yield from launch(self, *arguments)
        self.interval_seconds = 0
        queued.wait(QUEUE_SECONDS)

    coordinator.submit_run, launcher.run_iteration = submit_and_wake, launch_and_wait


def main() -> None:
    before_dagster()
    from subsched_dagster.home import Home
    from subsched_dagster.runtime.daemon import PIPELINE_SOCKET
    from subsched_dagster.runtime.environment import FORGE_ACCESS, environment
    from subsched_dagster.runtime.fork_server import start_server

    vars(import_module(SENSOR_LOOP_MODULE)).update(
        MIN_INTERVAL_LOOP_TIME=ROUND_SECONDS, is_under_min_interval=is_too_soon
    )
    queue = import_module(QUEUE_LOOP_MODULE)
    wake_on_submit(queue.QueuedRunCoordinator, queue.QueuedRunCoordinatorDaemon)
    start_server(environment(home := Home.locate(), *FORGE_ACCESS), home.daemon)  # ready for the first pass
    while not PIPELINE_SOCKET.exists():  # the code server starts at the same time
        time.sleep(0.05)
    runpy.run_module(DAEMON_MODULE, run_name="__main__")


if __name__ == "__main__":
    main()
