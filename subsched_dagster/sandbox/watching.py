"""Starts a sandbox's container, and relays its output until its command ends."""

import queue
from dataclasses import replace

from docker.models.containers import Container

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.attachment import Attachment
from subsched_dagster.sandbox.base import Deliveries, Ending, Exit, Listener, supervise
from subsched_dagster.sandbox.proxy import Proxy
from subsched_dagster.sandbox.relaying import QUEUED_FRAMES, deliver_the_rest, relay
from subsched_dagster.sandbox.wrapper import STDERR, STDOUT, Output, Wrapper


def watch_with(proxy: Proxy, container: Container, wrapper: Wrapper, timeout: float, listener: Listener) -> Exit:
    """Run a container as `watch` does, and also report the hosts that its proxy refuses."""

    def should_stop() -> bool:
        # `supervise` asks this several times a second, on the thread that must make the listener's calls.
        proxy.squid.report(listener.note)
        return listener.should_stop()

    with engine.outages():
        proxy.wait_until_listening()
    result = watch(container, wrapper, timeout, replace(listener, should_stop=should_stop))
    cut_off = not proxy.alive
    with engine.outages():
        proxy.stop()
    proxy.squid.report(listener.note)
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
        attachment.in_background(lambda: relay(attachment, outputs, listener, deliveries))
        ending = supervise(deliveries, timeout, listener)
    if ending is not Ending.EXITED:
        deliver_the_rest(deliveries)
        return Exit(ending)
    code = outputs[STDOUT].code
    if code is None:  # the script itself was killed, or the engine is gone
        with engine.outages():
            code = container.wait(timeout=engine.REMOVAL_SECONDS)["StatusCode"]
    return Exit(ending, code)
