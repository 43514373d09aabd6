"""The process of Dagster's daemon. Unlike the stock one, it lets a sensor ask to be ticked again at once.

Dagster ticks its sensors in rounds, 5 s apart, and has no setting for that. A task whose blocker ends just after a tick
would wait for the next round. Here the rounds are short, and a sensor that does not ask is still ticked every 5 s.
"""

import runpy
import time
from importlib import import_module
from typing import Any

from subsched_dagster.runtime.dagster_cli import before_dagster
from subsched_dagster.runtime.internals import DAEMON_MODULE, SENSOR_LOOP_MODULE

TICK_AGAIN = "tick again at once"
"""The cursor with which a sensor asks. Its ticks must then do the waiting themselves."""
ROUND_SECONDS = 0.5
_USUAL_SECONDS = 5 - ROUND_SECONDS / 2


def is_too_soon(state: Any, sensor: Any) -> bool:
    """Say whether a sensor sits this round out. After a tick that has failed, it waits like any other."""
    last = state.instigator_data
    if last and last.cursor == TICK_AGAIN and last.last_tick_success_timestamp:
        return False
    elapsed = import_module(SENSOR_LOOP_MODULE).get_elapsed(state)
    return elapsed is not None and elapsed < max(sensor.min_interval_seconds, _USUAL_SECONDS)


def main() -> None:
    before_dagster()
    from subsched_dagster.runtime.daemon import PIPELINE_SOCKET

    vars(import_module(SENSOR_LOOP_MODULE)).update(
        MIN_INTERVAL_LOOP_TIME=ROUND_SECONDS, is_under_min_interval=is_too_soon
    )
    while not PIPELINE_SOCKET.exists():  # the code server starts at the same time
        time.sleep(0.05)
    runpy.run_module(DAEMON_MODULE, run_name="__main__")


if __name__ == "__main__":
    main()
