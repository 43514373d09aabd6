"""Turns the hosts that a sandbox may reach into Squid's configuration, and explains Squid's refusals."""

import re
from collections.abc import Iterable

from subsched_dagster.config.fields import HOST_NAME
from subsched_dagster.errors import InvalidInput

PORT = 3128

PRIVATE = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 224.0.0.0/3 "
    "::/128 ::1/128 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
)

# The order of the rules matters: `dst` resolves a name, and a look-up of an unlisted one could carry data out.
SQUID = """\
http_port {address}:{port}
acl sandbox src {subnet}
acl tunnel method CONNECT
acl https port 443
acl private dst {private}
{listed}
http_access deny !sandbox
http_access deny !tunnel
http_access deny !https
http_access deny !listed
http_access deny private
http_access allow all

logformat refusal %>rm %>rd %>rP
acl refused http_status 403
access_log stdio:/dev/stdout logformat=refusal refused
cache_log /dev/null
cache deny all
cache_mem 0 MB
pid_filename none
netdb_filename none
pinger_enable off
visible_hostname proxy
max_filedescriptors 4096
read_timeout 1 hour
"""


class Allowlist:
    """The host names that a sandbox may reach.

    `example.com` allows that name alone, while `.example.com` allows it and every name beneath it.
    """

    def __init__(self, hosts: Iterable[str]) -> None:
        self._names = sorted({host.lower() for host in hosts})
        for name in self._names:
            if not re.fullmatch(HOST_NAME, name):
                raise InvalidInput(
                    f"{name!r} cannot be allowed: give a host name, such as example.com or .example.com."
                )

    def squid_conf(self, address: str, subnet: str) -> str:
        """Return the configuration for a Squid that listens on `address` and serves only `subnet`."""
        # Squid refuses to start if one entry covers another.
        widest = [n for n in self._names if not any(other != n and _covers(other, n) for other in self._names)]
        # Without -n, an address would pass if its reverse look-up gave a listed name.
        listed = "\n".join(f"acl listed dstdomain -n {name}" for name in widest or [".invalid"])
        return SQUID.format(address=address, port=PORT, subnet=subnet, private=PRIVATE, listed=listed)

    def explain(self, method: str, host: str, port: str) -> str:
        """Return a sentence that says why the proxy refused this request."""
        if not any(_covers(name, host) for name in self._names):
            return f"The proxy refused {host}: it is not in isolation.allow_hosts."
        if (method, port) != ("CONNECT", "443"):
            return f"The proxy refused {host}:{port}: only HTTPS on port 443 is allowed."
        return f"The proxy refused {host}: it resolves to a private address."


def _covers(entry: str, host: str) -> bool:
    return f".{host}".endswith(entry) if entry.startswith(".") else host == entry
