"""Passes the output of a container or a pod to the listener."""

import queue
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Protocol

from subsched_dagster.sandbox.base import Deliveries, Listener
from subsched_dagster.sandbox.wrapper import STDOUT, Output

QUEUED_FRAMES = 64


class Source(Protocol):
    closed: bool

    def frames(self) -> Iterator[tuple[int, bytes]]: ...


def deliver_the_rest(deliveries: Deliveries) -> None:
    while not deliveries.empty() and (deliver := deliveries.get()):
        deliver()


def relay(source: Source, outputs: dict[int, Output], listener: Listener, deliveries: Deliveries) -> None:
    """Queue a command's output for the listener, until both streams have ended."""

    def put(delivery: Callable[[], None] | None) -> None:
        # Waiting here is what slows a command that prints faster than the listener reads.
        while not source.closed:
            with suppress(queue.Full):
                return deliveries.put(delivery, timeout=0.1)
        return None

    def send(stream: int, data: bytes) -> None:
        if data:
            put(partial(listener.stdout if stream == STDOUT else listener.stderr, data))

    try:
        for stream, data in source.frames():
            if stream in outputs:
                send(stream, outputs[stream].feed(data))
            if all(output.code is not None for output in outputs.values()):
                break
        for stream, output in outputs.items():
            send(stream, output.rest())
    finally:
        put(None)
