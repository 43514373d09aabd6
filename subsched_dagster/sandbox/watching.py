"""Starts a sandbox's container, and relays its output until its command ends."""

import queue
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from docker.models.containers import Container

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.attachment import STDERR, STDOUT, Attachment
from subsched_dagster.sandbox.base import Deliveries, Ending, Exit, Listener, supervise
from subsched_dagster.sandbox.proxy import Proxy
from subsched_dagster.sandbox.wrapper import Output, Wrapper

QUEUED_FRAMES = 64


def watch_with(proxy: Proxy, container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    """Run a container as `watch` does, and also report the hosts that its proxy refuses."""

    def should_stop() -> bool:
        # `supervise` asks this several times a second, on the thread that must make the listener's calls.
        proxy.report(listener.note)
        return listener.should_stop()

    with engine.outages():
        proxy.wait_until_listening()
    result = watch(container, wrapper, timeout, replace(listener, should_stop=should_stop))
    cut_off = not proxy.alive
    with engine.outages():
        proxy.stop()
    proxy.report(listener.note)
    if cut_off and not result.ok and result.ending is not Ending.STOPPED:
        raise Outage("docker", "The proxy ended while the command needed it. Check that Docker has enough memory.")
    return result


def watch(container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    """Start a container, send its output to the listener, and return how its command ended."""
    deliveries: Deliveries = queue.Queue(QUEUED_FRAMES)
    outputs = {STDOUT: Output(wrapper.mark), STDERR: Output(wrapper.mark)}
    with engine.outages():
        attachment = Attachment(container)
    with attachment:
        with engine.outages():
            container.start()
        attachment.in_background(lambda: attachment.send(wrapper.stdin))
        attachment.in_background(lambda: _relay(attachment, outputs, listener, deliveries))
        ending = supervise(deliveries, timeout, listener)
    if ending is not Ending.EXITED:
        while not deliveries.empty() and (deliver := deliveries.get()):
            deliver()
        return Exit(ending)
    code = outputs[STDOUT].code
    if code is None:  # the script itself was killed, or the engine is gone
        with engine.outages():
            code = container.wait(timeout=engine.REMOVAL_SECONDS)["StatusCode"]
    return Exit(ending, code)


def _relay(attachment: Attachment, outputs: dict[int, Output], listener: Listener, deliveries: Deliveries) -> None:
    """Queue the container's output for the listener, until both streams have ended."""

    def put(delivery: Callable[[], None] | None) -> None:
        # Waiting here is what slows a command that prints faster than the listener reads.
        while not attachment.closed:
            with suppress(queue.Full):
                return deliveries.put(delivery, timeout=0.1)
        return None

    def send(stream: int, data: bytes) -> None:
        if data:
            put(partial(listener.stdout if stream == STDOUT else listener.stderr, data))

    try:
        for stream, data in attachment.frames():
            if stream in outputs:
                send(stream, outputs[stream].feed(data))
            if all(output.code is not None for output in outputs.values()):
                break
        for stream, output in outputs.items():
            send(stream, output.rest())
    finally:
        put(None)
