"""Ends a worker in a cluster whose lease has run out unseen, as on a node that has been cut off.

Nobody else can reach it. It may be stuck on a silent connection, and hold a lock that the next run needs.
"""

import os
import time
from threading import Event

EXIT_CODE = 75


class DeadSwitch:
    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        """Moved on each time that the store answers."""

    def watch(self, over: Event) -> None:
        while not over.wait(0.2):
            if time.monotonic() > self.deadline:
                os.write(2, b"The lease has ended while the store could not be reached.\n")
                os._exit(EXIT_CODE)  # it is its container's first process, so all that it has started ends too
