"""Turns the hosts that a sandbox may reach into Squid's configuration, and explains Squid's refusals."""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import quote, urlsplit

from subsched_dagster.config.fields import HOST_NAME
from subsched_dagster.config.isolation import Isolation
from subsched_dagster.config.network import host_and_port
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.credentials import read_password
from subsched_dagster.sandbox.registries import PORT_OPTIONS, Passwords, passwords_for

PORT = 3128

PRIVATE = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 224.0.0.0/3 "
    "::/128 ::1/128 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
)

# This machine and a cloud's metadata service, which not even a named private host may be.
OWN = "0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 ::/128 ::1/128 fe80::/10 fd00:ec2::254/128"

# The order of the rules matters: `dst` resolves a name, and a look-up of an unlisted one could carry data out.
SQUID = """\
http_port {address}:{port} {port_options}
acl sandbox src {subnet}
acl tunnel method CONNECT
acl https port 443
acl private dst {private}
acl own dst {own}
{listed}
acl asker {asker}
http_access deny !sandbox
http_access deny !asker
{named}
http_access deny !tunnel
http_access deny !https
http_access deny !listed
http_access deny private
http_access allow all
{more}
logformat result %Ss %>rm %>rd %>rP
access_log stdio:/dev/stdout logformat=result asker
forwarded_for delete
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

    def __init__(self, hosts: Iterable[str], isolation: Isolation | None = None, *, installs: bool = False) -> None:
        """`isolation` adds its private hosts and upstream proxy, and its registries if the command `installs`."""
        isolation = isolation or Isolation()
        self._private = {host_and_port(host) for host in isolation.private_hosts}
        self._registries, self._upstream = isolation.registries if installs else (), isolation.upstream_proxy
        self._named = sorted(self._private | {(each.host, each.port) for each in self._registries})
        self._names = sorted({host.lower() for host in hosts})
        for name in self._names:
            if not re.fullmatch(HOST_NAME, name):
                raise InvalidInput(
                    f"{name!r} cannot be allowed: give a host name, such as example.com or .example.com."
                )

    @cached_property
    def passwords(self) -> Passwords | None:
        return passwords_for(self._registries) if self._registries else None

    def squid_conf(self, address: str, subnet: str, login: str = "") -> str:
        """Return the configuration for a Squid that listens on `address` and serves only `subnet`.

        With a `login`, as `user:password`, it serves only those who give that.
        """
        # Squid refuses to start if one entry covers another.
        widest = [n for n in self._names if not any(other != n and _covers(other, n) for other in self._names)]
        # Without -n, an address would pass if its reverse look-up gave a listed name.
        listed = "\n".join(f"acl listed dstdomain -n {name}" for name in widest or [".invalid"])
        given = base64.b64encode(login.encode()).decode().replace("+", r"\+")
        return SQUID.format(
            address=f"[{address}]" if ":" in address else address,
            port=PORT,
            port_options=PORT_OPTIONS if self.passwords else "",
            subnet=subnet,
            private=PRIVATE,
            own=OWN,
            listed=listed,
            asker=f"req_header Proxy-Authorization ^[Bb]asic.{given}$" if login else f"src {subnet}",
            named="\n".join(self._rules_for_named_hosts()),
            more="\n".join([self.passwords.rules if self.passwords else "", *self._rules_for_upstream()]),
        )

    def explain(self, method: str, host: str, port: str) -> str:
        """Return a sentence that says why the proxy refused this request."""
        if (host, int(port)) in self._private:
            return f"The proxy refused {host}: it resolves to a loopback or link-local address, which is never allowed."
        if (host, int(port)) not in self._named:
            if ports := [str(each) for name, each in self._named if name == host]:
                return f"The proxy refused {host}:{port}: its allowed port is {' or '.join(ports)}."
            if not any(_covers(name, host) for name in self._names):
                return f"The proxy refused {host}: it is not in isolation.allow_hosts."
            if (method, port) != ("CONNECT", "443"):
                return f"The proxy refused {host}:{port}: only HTTPS on port 443 is allowed."
        return f"The proxy refused {host}: it resolves to a private address, and is not in isolation.private_hosts."

    def _rules_for_named_hosts(self) -> Iterator[str]:
        for number, (host, port) in enumerate(self._named):
            both, is_private = f"host{number} port{number}", (host, port) in self._private
            yield f"acl host{number} dstdomain -n {host}\nacl port{number} port {port}"
            yield f"http_access deny {both} {'own' if is_private else 'private'}\nhttp_access allow {both}"
            if is_private:
                yield f"always_direct allow {both}"

    def _rules_for_upstream(self) -> Iterator[str]:
        if upstream := self._upstream:
            address, login = urlsplit(upstream.url), ""
            if upstream.username and upstream.password_file:
                login = f"login={quote(upstream.username)}:{quote(read_password(upstream.password_file))}"
            yield f"cache_peer {address.hostname} parent {address.port} 0 no-query no-digest no-netdb-exchange {login}"
            yield "never_direct allow all\ndns_timeout 2 seconds"  # such a network may resolve no outside name


def _covers(entry: str, host: str) -> bool:
    return f".{host}".endswith(entry) if entry.startswith(".") else host == entry
