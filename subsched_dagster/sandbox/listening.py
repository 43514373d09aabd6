"""What both backends know of a service's start: how long it may take, and how to see that it listens."""

import re

SERVICES = "services"
"""They, as the service of an outage."""
START_SECONDS = 180
LIST_SOCKETS = ["cat", "/proc/net/tcp", "/proc/net/tcp6"]


def ports_in(sockets: bytes) -> set[bytes]:
    """Return the ports that are listened on, by the output of `LIST_SOCKETS`."""
    return set(re.findall(rb"(?m)^ *\d+: \w+:(\w+) \w+:\w+ 0A ", sockets))
