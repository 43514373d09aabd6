"""Starts a command in a pod that is waiting for it, and follows it to its end."""

import math
import queue
import shlex
from collections.abc import Mapping
from dataclasses import replace

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.base import Command, Deliveries, Ending, Exit, Listener, supervise
from subsched_dagster.sandbox.kubernetes import status
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER
from subsched_dagster.sandbox.kubernetes.pods import Pod
from subsched_dagster.sandbox.kubernetes.proxy import ProxyPod
from subsched_dagster.sandbox.kubernetes.streams import Stream, ask
from subsched_dagster.sandbox.relaying import QUEUED_FRAMES, deliver_the_rest, relay
from subsched_dagster.sandbox.wrapper import STDERR, STDOUT, Output, Wrapper

OVERTIME_SECONDS = 10
_LONGEST_SECONDS = 30 * 86400

# This arrives on stdin, so that neither a pod's spec nor an audit log shows a variable or an argument.
# `kill -1` ends all but the container's first process. The timer does that on a node that has been cut off.
_SCRIPT = """
head -c {size} >/tmp/.stdin && exec </tmp/.stdin && rm /tmp/.stdin || exit 125
(sleep {seconds}; kill -s KILL -- -1) >/dev/null 2>&1 &
unset -v {unset}
export {exports}
{wrapped}
code=$?
kill -s KILL -- -1
exit $code
"""
_CLEAR = 'kill -s KILL -- -1; chmod -R u+rwX /tmp "$0"; find /tmp "$0" -mindepth 1 -delete'


def launch(
    pod: Pod, proxy: ProxyPod | None, command: Command, env: Mapping[str, str], unset: list[str], listener: Listener
) -> Exit:
    wrapper = Wrapper(command)
    script = _SCRIPT.format(
        size=len(wrapper.stdin),
        seconds=seconds_of(command) + OVERTIME_SECONDS,
        unset=shlex.join(filter(_is_name, unset)),
        exports=shlex.join(f"{name}={value}" for name, value in env.items() if _is_name(name)),
        wrapped=shlex.join([*wrapper.entrypoint, *command.argv]),
    ).encode(errors="surrogateescape")

    def should_stop() -> bool:
        pod.mind()
        if proxy:
            proxy.pod.mind()
            proxy.squid.report(listener.note)
        return listener.should_stop()

    deliveries: Deliveries = queue.Queue(QUEUED_FRAMES)
    outputs = {STDOUT: Output(wrapper.mark), STDERR: Output(wrapper.mark)}
    argv = ["/bin/sh", "-c", f'eval "$(head -c {len(script)})"']
    with Stream(pod, "sandbox", argv, script + wrapper.stdin) as stream:
        stream.in_background(lambda: relay(stream, outputs, listener, deliveries))
        ending = supervise(deliveries, command.timeout, replace(listener, should_stop=should_stop))
    if ending is not Ending.EXITED:
        deliver_the_rest(deliveries)
    code = stream.code if outputs[STDOUT].code is None else outputs[STDOUT].code
    return _verdict(pod, proxy, Exit(ending, code if ending is Ending.EXITED else None))


def seconds_of(command: Command) -> int:
    return math.ceil(min(max(command.timeout, 0), _LONGEST_SECONDS))


def _is_name(name: str) -> bool:
    """Say whether a shell passes on a variable of this name."""
    return name.isascii() and name.isidentifier()


def _verdict(pod: Pod, proxy: ProxyPod | None, ended: Exit) -> Exit:
    """Return how the command ended, or raise if that was the cluster's doing."""
    if ended.ok or ended.ending is Ending.STOPPED:
        return ended
    container = status.ending(pod.look(), "sandbox")
    if proxy and not proxy.alive:
        proxy.pod.look()
        raise Outage(CLUSTER, "The proxy ended while the command needed it.")
    if ended == Exit(Ending.EXITED) and not container:
        raise Outage(CLUSTER, "The connection to the sandbox's pod broke.")
    return Exit(Ending.EXITED, 137) if ended == Exit(Ending.EXITED) else ended


def clear(pod: Pod, home: str) -> bool:
    """End what a command has left running, and empty its scratch folders. Return whether that worked."""
    return not status.ending(pod.look(), "sandbox") and ask(pod, "sandbox", ["/bin/sh", "-c", _CLEAR, home])[0] == 0
